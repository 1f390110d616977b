// JSON values in localStorage, which all tabs share. Where that is full or disabled, a value is
// kept in memory until the page is unloaded.

const fallback = new Map();

export function setItem(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    fallback.delete(key);
  } catch (error) {
    fallback.set(key, value);
  }
}

export function getItem(key) {
  return fallback.has(key) ? fallback.get(key) : callOrNull(() => JSON.parse(localStorage.getItem(key)));
}

export function removeItem(key) {
  fallback.delete(key);
  callOrNull(() => localStorage.removeItem(key));
}

// Returns `[key, value]` for each key that starts with `prefix`.
export function listItems(prefix) {
  const keys = new Set([...fallback.keys(), ...(callOrNull(() => Object.keys(localStorage)) || [])]);
  return Array.from(keys)
    .filter((key) => key.startsWith(prefix))
    .map((key) => [key, getItem(key)])
    .filter(([, value]) => value);
}

// Removes the items under `prefix` whose `savedAt` is before `timestamp`.
export function removeExpiredItems(prefix, timestamp) {
  for (const [key, { savedAt }] of listItems(prefix)) if (savedAt < timestamp) removeItem(key);
}

function callOrNull(callback) {
  try {
    return callback();
  } catch (error) {
    return null;
  }
}
