// Polls the projector screen's URL and replaces each `[data-live]` element that has changed.

const POLL_INTERVAL_MS = 3000;
const REQUEST_TIMEOUT_MS = 10000;

async function refreshScreen() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.querySelector(".live-screen")) throw new Error(`Unexpected page at ${response.url}`);
  for (const element of document.querySelectorAll("[data-live]")) {
    const replacement = page.getElementById(element.id);
    if (!element.isEqualNode(replacement)) element.replaceWith(replacement);
  }
}

async function pollServer() {
  const isCurrent = await refreshScreen().then(() => true, () => false);
  document.getElementById("live-error").hidden = isCurrent;
  setTimeout(pollServer, POLL_INTERVAL_MS);
}

setTimeout(pollServer, POLL_INTERVAL_MS);
