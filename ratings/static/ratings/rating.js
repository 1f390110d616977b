// Saves ratings and list entries in the background. Without it the same forms post and reload.
//
// A widget (`data-action`) shows the values that it was rendered with, overlaid by newer
// acknowledged values and then by pending writes. These scripts use nothing that Safari 12 lacks.

import { refreshFragments } from "./fragments.js";
import { createOutbox } from "./outbox.js";
import { createSaveStatus, setText } from "./save-status.js";
import { getItem, removeExpiredItems, removeItem, setItem } from "./storage.js";

const SCORE_PATTERN = /^(-?0|[0-4]?[.,]\d\d?0*|[0-5]|5[.,]0+)$/;
const DRAFT_PREFIX = "carsite:draft:";
const DRAFT_LIFETIME_MS = 24 * 3600 * 1000;

const notice = document.getElementById("saving");
const { member, csrfToken, ...labels } = notice.dataset;
const requestedAt = Number(notice.dataset.requestedAt);
const renderedValues = new WeakMap();
// By URL, the acknowledgements that are newer than this page.
const results = new Map();
let needsRefresh = false;
const outbox = createOutbox({ member, requestedAt, csrfToken }, renderPage);
const renderNotice = createSaveStatus(notice, outbox);

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action] button[name]");
  if (!button) return;
  event.preventDefault();
  const widget = button.closest("[data-action]");
  const fields = { [button.name]: button.value };
  if (button.name === "score") {
    const { score, note } = getInputs(widget);
    score.value = score.defaultValue;
    // Clearing deletes the note. Its text stays in the input, and the next score saves it again.
    if (!button.value) fields.note = "";
    else if (note.value !== getValues(widget).note) fields.note = note.value;
  }
  saveFields(widget, fields);
  // The pressed button is now hidden, so keyboard focus would be lost.
  if (button.name === "mark" && !event.detail) {
    Array.from(widget.querySelectorAll("button")).find((other) => other.offsetParent).focus();
  }
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".rating-details")) return;
  event.preventDefault();
  saveInputs(event.target.closest("[data-action]"), true);
});

// A phone's numeric keyboard has no Enter key.
document.addEventListener("change", ({ target }) => {
  if (target.matches(".rating-details input")) saveInputs(target.closest("[data-action]"), false);
});

document.addEventListener("input", ({ target }) => {
  if (!target.matches(".rating-details [name=note]")) return;
  const key = getDraftKey(target.closest("[data-action]"));
  if (target.value === target.defaultValue) removeItem(key);
  else setItem(key, { text: target.value, savedAt: Date.now() });
});

document.addEventListener("visibilitychange", renderPage);
// The back-forward cache restores a page with the scores that it had when it was left.
addEventListener("pageshow", (event) => event.persisted && location.reload());

removeExpiredItems(DRAFT_PREFIX, Date.now() - DRAFT_LIFETIME_MS);
renderPage();
for (const widget of document.querySelectorAll(".rating-row")) {
  widget.querySelector(".rating-details").noValidate = true;
  const draft = getItem(getDraftKey(widget));
  if (draft) {
    getInputs(widget).note.value = draft.text;
    widget.querySelector("details").open = true;
  }
}

function getInputs(widget) {
  return widget.querySelector(".rating-details").elements;
}

function getDraftKey(widget) {
  return `${DRAFT_PREFIX}${member}:${widget.dataset.action}`;
}

function getValues(widget, pending = outbox.getPendingRequests()) {
  const { action, score, note, mark } = widget.dataset;
  if (!renderedValues.has(widget)) renderedValues.set(widget, { score, note, mark });
  const [result, request] = [results.get(action), pending.get(action)];
  return { ...renderedValues.get(widget), ...(result && result.values), ...(request && request.fields) };
}

function saveInputs(widget, isSubmitted) {
  const [inputs, values, fields] = [getInputs(widget), getValues(widget), {}];
  const score = inputs.score.value.trim();
  const isValid = SCORE_PATTERN.test(score);
  if (isValid && score !== values.score) fields.score = score;
  if ((isValid || values.score) && inputs.note.value !== values.note) fields.note = inputs.note.value;
  if (Object.keys(fields).length) saveFields(widget, fields);
  // An empty score is an error only on Save: the member may type the note first.
  const error = score || values.score ? labels.invalidScore : isSubmitted ? labels.missingScore : "";
  setText(widget.querySelector(".error"), isValid ? "" : error);
}

function saveFields(widget, fields) {
  if (!("mark" in fields)) setText(widget.querySelector(".error"), "");
  outbox.addWrite(widget.dataset.action, widget.dataset.car, fields);
  if ("note" in fields) removeItem(getDraftKey(widget));
}

function renderPage() {
  // In this order: another tab stores a result before it removes the write.
  const pending = outbox.getPendingRequests();
  for (const result of outbox.listResults()) {
    const previous = results.get(result.url);
    if (result.savedAt < requestedAt || (previous && previous.version >= result.version)) continue;
    results.set(result.url, result);
    // A dismissed car stays visible, with its Undo button, until a rating changes the list.
    needsRefresh = needsRefresh || "score" in result.values;
  }
  for (const widget of document.querySelectorAll("[data-action]")) renderWidget(widget, pending);
  renderNotice();
  if (needsRefresh && !pending.size && !document.hidden) {
    needsRefresh = false;
    refreshFragments(renderPage);
  }
}

function renderWidget(widget, pending) {
  const { score, note, mark } = getValues(widget, pending);
  const isPending = widget.classList.toggle("pending", pending.has(widget.dataset.action));
  if (mark !== undefined) {
    widget.dataset.mark = mark;
    return;
  }
  const result = results.get(widget.dataset.action);
  const isSaved = widget.classList.toggle("saved", Boolean(result && score && !result.error && !isPending));
  widget.classList.toggle("rated", score !== "");
  widget.classList.toggle("has-note", note !== "");
  setText(widget.querySelector(".score"), score);
  setText(widget.querySelector(".status"), isPending ? labels.saving : isSaved ? labels.saved : "");
  for (const button of widget.querySelectorAll("[aria-pressed]")) {
    button.setAttribute("aria-pressed", button.value === score);
  }
  const inputs = getInputs(widget);
  setDefaultValue(inputs.score, score, false);
  setDefaultValue(inputs.note, note, score === "");
}

// The input's text follows `value`, unless the member has edited it or `keepsText` is set.
function setDefaultValue(input, value, keepsText) {
  const text = keepsText || input.value !== input.defaultValue ? input.value : value;
  if (input.defaultValue !== value) input.defaultValue = value;
  if (input.value !== text) input.value = text;
}
