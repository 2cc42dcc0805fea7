// Sums, medians and searches over arrays of figures, in which NaN means "not known".

export const range = (count) => Array.from({ length: count }, (_, index) => index);
const known = (values) => values.filter(Number.isFinite);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(known(values)) / known(values).length;
/** NaN if none is known. */
export const largest = (values) =>
  known(values).reduce((most, value) => (most > value ? most : value), NaN);

export function median(values) {
  const sorted = Float64Array.from(known(values)).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function decodeBytes(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes.buffer;
}

export const decodeMatrix = (base64) => new Float32Array(decodeBytes(base64));
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** The first index below `count` that passes `test`, or `count`. All later ones must pass too. */
export function firstIndex(count, test) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
