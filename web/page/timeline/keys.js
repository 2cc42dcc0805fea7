// Perfetto's keys for zoom and pan, and buttons that do the same.

import { hideTooltip } from "../common/chart.js";
import { element, joined } from "../common/dom.js";
import { pointerPlace } from "./lanes.js";
import { picked } from "./state.js";
import { panBy, showWholeRange, zoomBy, zoomTo } from "./time_range.js";

const ZOOM_STEP = 1.3;
const PAN_STEP = 0.12;

export const KEY_ACTIONS = {
  w: () => zoomBy(1 / ZOOM_STEP, pointerPlace.share),
  s: () => zoomBy(ZOOM_STEP, pointerPlace.share),
  a: () => panBy(-PAN_STEP),
  d: () => panBy(PAN_STEP),
  f: () => picked.value && zoomTo(picked.value),
  0: showWholeRange,
  escape: () => picked.set(undefined),
};

/** The keys work while the section has the focus or the pointer. */
export function listenForKeys(section) {
  document.addEventListener("keydown", (event) => {
    const action = KEY_ACTIONS[event.key.toLowerCase()];
    const isTyping = document.activeElement.matches("input:not([type=checkbox]), select");
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!section.matches(":hover, :focus-within")) return;
    event.preventDefault();
    hideTooltip();
    action();
  });
}

export function zoomButtons() {
  const button = (label, sign, onclick) =>
    element("button", { "aria-label": label, title: label, onclick }, sign);
  return [
    button("Zoom out", "−", () => zoomBy(2)),
    button("Zoom in", "+", () => zoomBy(0.5)),
    button("Show the whole window", "All", showWholeRange),
  ];
}

export function keyHints() {
  const hint = (keys, text) => [keys.map((key) => element("kbd", null, key)), ` ${text}`];
  return element(
    "span.muted.keys",
    null,
    joined([
      hint(["W", "S"], "zoom"),
      hint(["A", "D"], "pan"),
      hint(["←", "→", "↑", "↓"], "select"),
      hint(["F"], "fit"),
      hint(["0"], "all"),
    ]),
  );
}
