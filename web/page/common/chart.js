// Canvases and their tooltips.

import { element, fill } from "./dom.js";
import { range } from "./numbers.js";

export const themeColor = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(name).trim();
/** Gives the canvas a repaint() method, and calls it when its size or the theme changes. */
export function keepPainted(canvas, repaint) {
  canvas.repaint = repaint;
  new ResizeObserver(repaint).observe(canvas);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const canvas of /** @type {any} */ (document.querySelectorAll("canvas"))) canvas.repaint();
});

export function showTooltip(event, text) {
  const tooltip = fill(document.getElementById("tooltip"), text);
  const gap = 14;
  tooltip.hidden = false;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.min(event.clientX + gap, innerWidth - tooltip.offsetWidth - gap)}px`;
  tooltip.style.top = `${Math.min(event.clientY + gap, innerHeight - tooltip.offsetHeight - gap)}px`;
}

export function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

/**
 * A canvas as wide as its parent. paint(context, width, height) works in
 * device pixels; describe(x, y) and choose(x, y) get the pointer's place as shares of the size.
 */
export function chart({ label, height, paint, describe, choose }) {
  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return shares.map((share) => Math.min(Math.max(share, 0), 1 - 1e-9));
  };
  const canvas = element("canvas", {
    role: "img",
    "aria-label": label,
    style: `height: ${height}px`,
    onmousemove: (event) => showTooltip(event, describe(...place(event))),
    onmouseleave: hideTooltip,
    onclick: (event) => {
      hideTooltip();
      choose(...place(event));
    },
  });
  keepPainted(canvas, () => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    paint(canvas.getContext("2d"), canvas.width, canvas.height);
  });
  return canvas;
}

/**
 * Cuts `count` items into at most `limit` runs of neighbours, and gives each run's item with the
 * highest score. An outlier so survives on a chart that has fewer pixels than items.
 */
export function standouts(count, limit, score) {
  const runs = Math.max(Math.min(count, Math.floor(limit)), 1);
  return range(runs).map((run) => {
    let best = Math.floor((run * count) / runs);
    for (let item = best + 1; item < Math.floor(((run + 1) * count) / runs); item++) {
      if (score(item) > score(best) || Number.isNaN(score(best))) best = item;
    }
    return best;
  });
}

/** The start and size in whole pixels of one of `count` equal slots, with a gap if there is room. */
export function slot(index, count, length) {
  const start = Math.round((index * length) / count);
  const gap = length / count >= 8 * devicePixelRatio ? Math.round(devicePixelRatio) : 0;
  return [start, Math.round(((index + 1) * length) / count) - start - gap];
}
