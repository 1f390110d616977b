// Progressive enhancement for the import pages: automatic submission, and a progress bar.

const POLL_MILLISECONDS = 400;
const overlay = document.querySelector(".progress-overlay");
const bar = overlay.querySelector("progress");
let timer;

async function pollProgress() {
  const state = await fetch(overlay.dataset.progressUrl).then((response) => response.json(), () => ({}));
  if (state.label) overlay.querySelector("label").textContent = state.label;
  if (state.total) bar.value = state.done / state.total;
  else if (state.label) bar.removeAttribute("value");
}

// Safari before 16 has no requestSubmit.
const submitForm = (form) => form.querySelector("button").click();

function setBusy(isBusy) {
  overlay.hidden = !isBusy;
  for (const form of document.querySelectorAll(".imports form")) form.inert = isBusy;
  clearInterval(timer);
  if (isBusy && overlay.dataset.progressUrl) timer = setInterval(pollProgress, POLL_MILLISECONDS);
}

document.querySelector(".imports").addEventListener("submit", () => setBusy(true));
// Back restores the page from the cache with its overlay, and Escape cancels the request.
window.addEventListener("pageshow", () => setBusy(false));
window.addEventListener("keydown", (event) => event.key === "Escape" && setBusy(false));

const upload = document.querySelector(".upload");
if (upload) {
  const input = upload.elements.file;
  const submitFile = () => {
    const isTooLarge = input.files[0]?.size > Number(upload.dataset.maxBytes);
    input.setCustomValidity(isTooLarge ? upload.dataset.sizeError : "");
    submitForm(upload);
  };
  input.addEventListener("change", submitFile);
  window.addEventListener("dragover", (event) => event.preventDefault());
  window.addEventListener("drop", (event) => {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    submitFile();
  });
}

const preview = document.querySelector(".preview");
if (preview) {
  const button = preview.elements.import;
  const wasDisabled = button?.disabled;
  const excerpt = preview.querySelector(".excerpt");
  let isKeyboardInput = false;
  preview.addEventListener("keydown", () => (isKeyboardInput = true));
  preview.addEventListener("pointerdown", () => (isKeyboardInput = false));
  // A correction must be previewed before Import can be pressed.
  preview.addEventListener("input", ({ target }) => {
    if (button && !target.matches("textarea")) button.disabled = true;
  });
  preview.addEventListener("change", ({ target }) => {
    // Arrow keys change a menu at every step, and other questions may be unanswered.
    const isBrowsing = isKeyboardInput && target.matches("select, [type=radio]");
    const isOneOfSeveral = target.closest(".ambiguity") && preview.querySelector(".ambiguity + .ambiguity");
    // While roles are only proposed, each menu is checked before any is submitted.
    const isProposal = target.matches(".role-menu select") && preview.querySelector(".has-questions");
    if (isBrowsing || isProposal || target.matches("textarea")) return;
    if (isOneOfSeveral && !button) return;
    if (target.closest(".excerpt")) {
      sessionStorage.scrollPosition = [scrollY, excerpt.scrollLeft, excerpt.scrollTop];
    }
    submitForm(preview);
  });
  window.addEventListener("pageshow", () => {
    // After Back, reset the controls to the options that the page was rendered for.
    preview.reset();
    if (button) button.disabled = wasDisabled;
    if (excerpt && sessionStorage.scrollPosition) {
      const [page, left, top] = sessionStorage.scrollPosition.split(",").map(Number);
      scrollTo(0, page);
      excerpt.scrollTo(left, top);
    }
    sessionStorage.removeItem("scrollPosition");
  });
}
