// Above the lanes: the whole window with the shown range in it, then times and steps.

import { keepPainted } from "../common/chart.js";
import { element, percent } from "../common/dom.js";
import { clamp, range } from "../common/numbers.js";
import { Pen } from "../common/pen.js";
import { coreCount, podTimeline, recordedStrips, stepName } from "./pod.js";
import { paintStrips } from "./strips.js";
import { shownLength, shownRange, showRange, wholeRange } from "./time_range.js";

const LEAST_TICK_PX = 100;
const LEAST_STEP_NAME_PX = 44;

/** With as many digits as tell apart times that are `stepMs` from one another. */
export function formatTick(ms, stepMs) {
  const [unit, size] = stepMs >= 100 ? ["s", 1e3] : ["ms", 1];
  const digits = clamp(Math.ceil(-Math.log10(stepMs / size) - 1e-9), 0, 9);
  return `${(ms / size).toFixed(digits)} ${unit}`;
}

function paintTicks(pen) {
  const least = ((pen.end - pen.start) * LEAST_TICK_PX) / pen.width;
  const power = 10 ** Math.floor(Math.log10(least));
  const stepMs = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  for (const index of range(Math.ceil(pen.width / LEAST_TICK_PX) + 1)) {
    const ms = (Math.ceil(pen.start / stepMs) + index) * stepMs;
    pen.box("--line", Math.round(pen.x(ms)), 2, 1, 16);
    const [text, left] = [formatTick(ms, stepMs), pen.x(ms) + 5];
    if (left + pen.context.measureText(text).width < pen.width) pen.text("--muted", text, left, 10);
  }
}

function paintStepNames(pen) {
  const bounds = podTimeline.stepBoundsMs;
  let free = -Infinity;
  for (let step = 0; step + 1 < bounds.length && bounds[step] < pen.end; step++) {
    const [left, right] = [pen.x(bounds[step]), pen.x(bounds[step + 1])];
    if (right < 0 || left < free || (left < 0 && right < LEAST_STEP_NAME_PX)) continue;
    pen.box("--step-line", Math.round(left), 20, 1, 16);
    pen.text("--text", stepName(step), Math.max(left, 0) + 5, 28);
    free = Math.max(left, 0) + LEAST_STEP_NAME_PX;
  }
}

function windowOverview() {
  const weighted = podTimeline.bands.flatMap(({ strips, cores }) =>
    strips.map((strip) => [recordedStrips[strip], cores / coreCount / strips.length]),
  );
  const length = wholeRange[1] - wholeRange[0];
  const centre = (event) => {
    const { left, width } = canvas.getBoundingClientRect();
    const ms = wholeRange[0] + ((event.clientX - left) / width) * length;
    if (event.buttons === 1) showRange(ms - shownLength() / 2, ms + shownLength() / 2);
  };
  const canvas = element("canvas", { role: "img", "aria-label": "All cores in the whole window" });
  keepPainted(canvas, () => {
    const pen = new Pen(canvas, wholeRange);
    paintStrips(pen, weighted, 0, pen.height);
  });
  const frame = element("div.frame");
  shownRange.follow(([start, end]) => {
    frame.style.left = percent((start - wholeRange[0]) / length);
    frame.style.right = percent((wholeRange[1] - end) / length);
  });
  return element("div.overview", { onpointerdown: centre, onpointermove: centre }, canvas, frame);
}

export function timeRuler() {
  const canvas = element("canvas", { role: "img", "aria-label": "Times and steps" });
  keepPainted(canvas, () => {
    const pen = new Pen(canvas, shownRange.value);
    if (!pen.width) return;
    paintTicks(pen);
    paintStepNames(pen);
  });
  shownRange.follow(canvas.repaint);
  const steps = podTimeline.stepBoundsMs.length > 0 && element("div", null, "Step");
  return element(
    "div.ruler",
    null,
    element("div", null, "Whole window"),
    windowOverview(),
    element("div", null, element("div", null, "Time"), steps),
    canvas,
  );
}
