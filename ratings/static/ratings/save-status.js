// The one notice for delayed and rejected writes. It also holds back a form that ends the session
// until the queue is empty.

// `#logout-form` is in Django's admin.
const SESSION_FORM_SELECTOR = "[data-ends-session], #logout-form";
const NOTICE_DELAY_MS = 4000;
const MAX_LISTED_CARS = 3;

// `notice` is the element in includes/save_status.html. Returns a function that redraws it.
export function createSaveStatus(notice, outbox) {
  const [failure, delay] = [notice.querySelector(".rejected"), notice.querySelector(".delayed")];
  let delayTimer = null;
  let isDelayed = false;
  let heldForm = null;

  function renderNotice() {
    const pending = outbox.getPendingRequests();
    const rejected = outbox.listResults().filter(({ url, error }) => error && !pending.has(url));
    if (!pending.size) {
      clearTimeout(delayTimer);
      [delayTimer, isDelayed] = [null, false];
      if (heldForm && !rejected.length) heldForm.submit();
      heldForm = null;
    } else if (!delayTimer) {
      delayTimer = setTimeout(() => {
        isDelayed = true;
        renderNotice();
      }, NOTICE_DELAY_MS);
    }
    const reason = outbox.getBlockingError() || (heldForm ? "ends_session" : "");
    renderSection(failure, rejected);
    renderSection(delay, isDelayed || reason ? Array.from(pending.values()) : []);
    setText(failure.querySelector(".errors"), Array.from(new Set(rejected.map(({ error }) => error))).join(" "));
    for (const element of delay.querySelectorAll("[data-reason]")) element.hidden = element.dataset.reason !== reason;
    delay.querySelector("button").hidden = !heldForm;
    notice.hidden = failure.hidden && delay.hidden;
    for (const element of notice.querySelectorAll("[data-text]")) {
      setText(element, element.closest("[hidden]") ? "" : element.dataset.text);
    }
  }

  document.addEventListener("submit", (event) => {
    if (!event.target.matches(SESSION_FORM_SELECTOR) || !outbox.getPendingRequests().size) return;
    event.preventDefault();
    heldForm = event.target;
    outbox.dismissErrors();
  });
  delay.querySelector("button").addEventListener("click", () => heldForm.submit());
  failure.querySelector("button").addEventListener("click", outbox.dismissErrors);
  return renderNotice;
}

// Skips an unchanged text, which a screen reader would announce again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function renderSection(section, writes) {
  const cars = Array.from(new Set(writes.map(({ car }) => car)));
  const remainder = cars.length > MAX_LISTED_CARS ? ` +${cars.length - MAX_LISTED_CARS}` : "";
  const names = cars.length ? `${cars.slice(0, MAX_LISTED_CARS).join(", ")}${remainder}.` : "";
  setText(section.querySelector(".car-names"), names);
  section.hidden = !cars.length;
}
