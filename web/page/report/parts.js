// The parts of a step, as the pod viewer divides it.

import { element, percent, swatch } from "../common/dom.js";
import { formatTime } from "../common/format.js";
import { sum } from "../common/numbers.js";
import { report } from "./data.js";
import { partOrder } from "./model.js";

export const partVariable = (part) => `--part-${report.viewer.partIds[part]}`;
export const partSwatch = (part) => swatch(partVariable(part));
export const partName = (part) =>
  report.viewer.parts[part].replace("Device collective communication", "Collectives");

export const describeParts = (times) =>
  partOrder.map((part) => `${partName(part)}: ${formatTime(times[part])}`).join("\n");

/** One step's parts side by side, where the full width stands for `scale`. */
export function stackedBar(times, scale) {
  const piece = (part) =>
    element("div", {
      style: `flex: ${1e6 * (times[part] / scale || 0)}; background: var(${partVariable(part)})`,
    });
  const attributes = {
    style: `width: ${percent(sum(times) / scale)}`,
    title: describeParts(times),
  };
  return element("div.stack", attributes, partOrder.map(piece));
}
