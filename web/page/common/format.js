// Figures as text, each with its unit. What is not known is a dash.

export const UNKNOWN = "–";

const threeDigits = (value) =>
  value.toFixed(Math.abs(value) < 9.995 ? 2 : Math.abs(value) < 99.95 ? 1 : 0);

export function formatTime(ms) {
  if (!Number.isFinite(ms)) return UNKNOWN;
  const size = Math.abs(ms);
  if (size < 5e-6) return "0 ms";
  if (size < 0.9995) return `${threeDigits(ms * 1e3)} µs`;
  return size < 999.5 ? `${threeDigits(ms)} ms` : `${threeDigits(ms / 1e3)} s`;
}

export function formatChange(ms) {
  const text = formatTime(Math.abs(ms));
  return text === UNKNOWN || text === formatTime(0) ? text : (ms > 0 ? "+" : "−") + text;
}

export function formatShare(share) {
  if (!Number.isFinite(share) || share < 0) return UNKNOWN;
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

export function formatBytes(bytes) {
  if (!(bytes >= 0)) return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${power ? threeDigits(bytes / 1024 ** power) : Math.round(bytes)} ${units[power]}`;
}

export const formatDate = (unixMs) =>
  `${new Date(unixMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
export const formatCount = (count) => count.toLocaleString("en-US");
export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
