// A member's persistent write queue, shared by all tabs. docs/members.md describes the protocol.
//
// Each write, `{ url, car, fields, tapped }`, has a storage key of its own and is never modified,
// so tabs need no lock. It is removed only by a response that acknowledges its timestamp. The
// server orders writes by timestamp for each field, so any tab may send any write, repeatedly.

import { getItem, listItems, removeExpiredItems, removeItem, setItem } from "./storage.js";

const MAX_CONCURRENT_REQUESTS = 4;
const REQUEST_TIMEOUT_MS = 20000;
const MIN_RETRY_DELAY_MS = 500;
const MAX_RETRY_DELAY_MS = 8000;
const RESULT_LIFETIME_MS = 3600 * 1000;
// Equal to MAX_CLOCK_LEAD_MS in write_ordering.py.
const MAX_CLOCK_LEAD_MS = 2000;
const LAST_TIMESTAMP_KEY = "carsite:tapped";
const RESULT_PREFIX = "carsite:result:";

// `requestedAt` is the server's time before it read the page's data, in milliseconds.
// `onChange` is called after the pending writes or the results have changed, in any tab.
export function createOutbox({ member, requestedAt, csrfToken }, onChange) {
  const writePrefix = `carsite:${member}:`;
  const resultPrefix = `${RESULT_PREFIX}${member}:`;
  // By request id, which changes when a write is added for the same URL.
  const activeRequests = new Set();
  const retryTimers = new Map();
  const retryDelays = new Map();
  // A lower bound of the server's clock minus the browser's. Each response can tighten it.
  let clockOffset = requestedAt - getResponseStartTime();
  let takeoverTimer = null;
  let blockingError = "";

  function addWrite(url, car, fields) {
    const tapped = Math.max((getItem(LAST_TIMESTAMP_KEY) || 0) + 1, Date.now() + clockOffset);
    setItem(LAST_TIMESTAMP_KEY, tapped);
    setItem(`${writePrefix}${url}#${tapped}`, { url, car, fields, tapped });
    flushQueue();
    onChange();
  }

  // Returns one request for each URL, with the newest value and timestamp of each field.
  function getPendingRequests() {
    const requests = new Map();
    const writes = listItems(writePrefix).sort(([, a], [, b]) => a.tapped - b.tapped);
    for (const [key, { url, car, fields, tapped }] of writes) {
      const request = requests.get(url) || { url, car, fields: {}, timestamps: {}, keys: [] };
      for (const name of Object.keys(fields)) request.timestamps[`tapped_${name}`] = tapped;
      Object.assign(request.fields, fields);
      request.keys.push(key);
      requests.set(url, Object.assign(request, { id: key, tapped }));
    }
    return requests;
  }

  // Returns the newest acknowledgement for each URL: `{ url, car, values, error, savedAt }`.
  function listResults() {
    return listItems(resultPrefix).map(([, result]) => result);
  }

  function dismissErrors() {
    for (const [key, result] of listItems(resultPrefix)) setItem(key, { ...result, error: "" });
    onChange();
  }

  function flushQueue(limit = MAX_CONCURRENT_REQUESTS) {
    for (const request of getPendingRequests().values()) {
      const isReady = !activeRequests.has(request.id) && !retryTimers.has(request.id);
      if (isReady && activeRequests.size < limit) sendRequest(request);
    }
  }

  function retryAll(limit) {
    retryTimers.forEach((timer) => clearTimeout(timer));
    retryTimers.clear();
    flushQueue(limit);
  }

  async function sendRequest(request) {
    activeRequests.add(request.id);
    const reply = await postRequest(request).catch(() => null);
    activeRequests.delete(request.id);
    if (reply && reply.ack === String(request.tapped)) {
      blockingError = "";
      synchronizeClock(request, reply);
      storeResult(request, reply);
      request.keys.forEach(removeItem);
    } else {
      if (reply && ["signed_out", "member_mismatch"].includes(reply.code)) blockingError = reply.code;
      scheduleRetry(request.id);
    }
    flushQueue();
    onChange();
  }

  async function postRequest({ url, fields, timestamps, tapped }) {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
    // Signing in again replaces the cookie, which invalidates the page's token.
    const [, token = csrfToken] = document.cookie.match(/(?:^|; )csrftoken=(\w+)/) || [];
    const response = await fetch(url, {
      method: "POST",
      body: new URLSearchParams({ ...fields, ...timestamps, tapped, member, csrfmiddlewaretoken: token }),
      headers: { "X-Fragment": "1" },
      keepalive: true,
      redirect: "manual",
      signal: controller.signal,
    });
    return response.json();
  }

  function scheduleRetry(id) {
    const delay = Math.min(2 * retryDelays.get(id) || MIN_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
    const retry = () => retryTimers.delete(id) && flushQueue();
    retryDelays.set(id, delay);
    retryTimers.set(id, setTimeout(retry, delay));
  }

  function synchronizeClock({ tapped }, { now }) {
    const isAhead = tapped > now + MAX_CLOCK_LEAD_MS;
    clockOffset = Math.max(isAhead ? -Infinity : clockOffset, now - Date.now());
    if (isAhead) setItem(LAST_TIMESTAMP_KEY, now + MAX_CLOCK_LEAD_MS);
  }

  // A request carries every earlier pending write for its URL, so a later one's values are newer.
  function storeResult({ url, car, tapped }, { ack, now, code, error, ...values }) {
    const version = Math.min(tapped, now + MAX_CLOCK_LEAD_MS);
    const previous = getItem(resultPrefix + url);
    if (previous && previous.version >= version) return;
    setItem(resultPrefix + url, { url, car, values, error, version, savedAt: now });
  }

  addEventListener("storage", () => {
    // The tab that added a write sends it. This tab does so later, in case that one was closed.
    clearTimeout(takeoverTimer);
    takeoverTimer = setTimeout(() => flushQueue(), MAX_RETRY_DELAY_MS);
    onChange();
  });
  addEventListener("online", () => retryAll());
  addEventListener("pagehide", () => retryAll(Infinity));
  // A phone may discard a hidden page without a `pagehide` event.
  document.addEventListener("visibilitychange", () => retryAll(document.hidden ? Infinity : undefined));
  removeExpiredItems(RESULT_PREFIX, requestedAt - RESULT_LIFETIME_MS);
  flushQueue();
  return { addWrite, getPendingRequests, listResults, dismissErrors, getBlockingError: () => blockingError };
}

// When the page's first byte arrived, by the browser's clock. Safari 12 has only `performance.timing`.
function getResponseStartTime() {
  const { navigationStart, responseStart } = performance.timing;
  return Date.now() - Math.max(0, Math.floor(performance.now()) - (responseStart - navigationStart));
}
