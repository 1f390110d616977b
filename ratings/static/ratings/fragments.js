// Replaces the content of each `data-live` element with its current version, after a write.
//
// An element that also has `data-deferred` is slow to compute, and far down the page on a phone.
// It is refreshed once it is within a screen of the viewport, or after a pause in the writes.

const IDLE_DELAY_MS = 10000;

// Set while the deferred element is stale.
let idleTimer = null;
let controller = new AbortController();
let onRefresh = null;

addEventListener("scroll", () => idleTimer && isDeferredElementNear() && loadFragments(true), { passive: true });

// `callback` is called after each replacement.
export function refreshFragments(callback) {
  onRefresh = callback;
  if (document.querySelector("[data-live]")) loadFragments(isDeferredElementNear());
}

function isDeferredElementNear() {
  const element = document.querySelector("[data-deferred]");
  return !element || element.getBoundingClientRect().top < 2 * innerHeight;
}

async function loadFragments(includesDeferred) {
  clearTimeout(idleTimer);
  idleTimer = includesDeferred ? null : setTimeout(() => loadFragments(true), IDLE_DELAY_MS);
  controller.abort();
  controller = new AbortController();
  const headers = { "X-Fragment": includesDeferred ? "all" : "1" };
  // The ratings are stored even if this request fails, and the next write refreshes again.
  const html = await fetch(location.href, { headers, redirect: "manual", signal: controller.signal })
    .then((response) => response.text())
    .catch(() => "");
  for (const fragment of new DOMParser().parseFromString(html, "text/html").querySelectorAll("[data-live]")) {
    const element = document.getElementById(fragment.id);
    if (!element) continue;
    element.textContent = "";
    element.append(...fragment.childNodes);
  }
  onRefresh();
}
