// The address holds the view after its #, so that it can be shared.

/** Browsers limit how often an address may change. */
const ADDRESS_DELAY_MS = 150;

const addressEntries = new Map();
const readAddress = () => new URLSearchParams(location.hash.slice(1));
export const opensAtView = location.hash.includes("=");
let addressTimer;

function writeAddress() {
  const pairs = [...addressEntries].map(([key, { write }]) => [key, write()]);
  history.replaceState(null, "", `#${new URLSearchParams(pairs.filter(([, text]) => text))}`);
}

/**
 * toText(value) may give "" for nothing. restore(text) sets the selection from such a text, which
 * may also be anything else. A page that nobody has touched keeps its plain address.
 */
export function keepInAddress(key, selection, toText, restore) {
  addressEntries.set(key, { write: () => toText(selection.value), restore });
  if (opensAtView) restore(readAddress().get(key) ?? "");
  selection.followers.push(() => {
    clearTimeout(addressTimer);
    addressTimer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
  });
}

export const keepSwitchInAddress = (key, selection) =>
  keepInAddress(
    key,
    selection,
    (isOn) => (isOn ? "1" : ""),
    (text) => selection.set(text === "1"),
  );

/** For a selection that holds a Set of numbers or names. */
export const keepSetInAddress = (key, selection, fromText) =>
  keepInAddress(
    key,
    selection,
    (members) => [...members].join("_"),
    (text) => selection.set(new Set(text ? text.split("_").map(fromText) : [])),
  );

addEventListener("hashchange", () => {
  if (!location.hash.includes("=")) return;
  for (const [key, { restore }] of addressEntries) restore(readAddress().get(key) ?? "");
});
