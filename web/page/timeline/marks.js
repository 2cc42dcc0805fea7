// What is drawn over the pod's rows: steps, the finding, a collective's arrivals, the critical path.

import { firstIndex } from "../common/numbers.js";
import { arrivalsAt, coreTitle, findingOf, momentTitle, podTimeline } from "./pod.js";
import { replayShift } from "./pod_rows.js";
import { chosenMoment, picked, showsPath } from "./state.js";

/** Steps that are closer together than this get no lines. */
const LEAST_STEP_PX = 12;

export const bottomOf = (rows) => rows.at(-1).top + rows.at(-1).height;
const rowOfCore = (rows, core) => rows.find((row) => row.covers(core));

export function markSteps(pen, bounds, top, bottom) {
  const shown = bounds.filter((ms) => ms >= pen.start && ms <= pen.end);
  if (shown.length * LEAST_STEP_PX > pen.width) return;
  for (const ms of shown) pen.box("--step-line", Math.round(pen.x(ms)), top, 1, bottom - top);
}

function markMoment(pen, rows, moment) {
  const { core, causeStartMs: start, causeEndMs: end } = moment;
  if (end < pen.start || start > pen.end) return;
  const { kind } = findingOf(moment);
  const isPodWide = kind === "OVERHEAD" || kind === "INPUT_BOUND" || kind === "COMMUNICATION_BOUND";
  const row = isPodWide
    ? { top: rows[0].top, height: bottomOf(rows) - rows[0].top }
    : rowOfCore(rows, core);
  const [left, right] = [Math.max(pen.x(start), 0), Math.min(pen.x(end), pen.width)];
  const middle = kind === "STALLED" ? left : (left + right) / 2;
  pen.box("--bad", Math.round(middle) - 1, 16, 2, row.top - 15);
  pen.outline("--bad", start, end, row.top, row.height);
  pen.flag("--bad", momentTitle(moment).slice(0, 80), middle, 0);
}

function markArrivals(pen, rows, meeting) {
  const arrivals = arrivalsAt(meeting);
  const last = arrivals.at(-1);
  const path = new Path2D();
  for (const { core, ms } of arrivals) {
    const { top, height } = rowOfCore(rows, core);
    path.moveTo(pen.x(ms), top + 2);
    path.lineTo(pen.x(ms), top + height - 4);
  }
  pen.stroke("--text", path);
  if (last.ms < pen.start || last.ms > pen.end) return;
  pen.box("--text", Math.round(pen.x(last.ms)), 16, 1, bottomOf(rows) - 16);
  pen.flag("--text", `Last to arrive: ${coreTitle(last.core)}`, pen.x(last.ms), 0);
}

function markPath(pen, rows) {
  const { pathCores, pathBoundsMs } = podTimeline;
  const path = new Path2D();
  let leg = firstIndex(pathCores.length, (index) => pathBoundsMs[index + 1] > pen.start);
  for (; leg < pathCores.length && pathBoundsMs[leg] < pen.end; leg++) {
    const { top, height } = rowOfCore(rows, pathCores[leg]);
    path.lineTo(pen.x(pathBoundsMs[leg]), top + height - 7);
    path.lineTo(pen.x(pathBoundsMs[leg + 1]), top + height - 7);
  }
  pen.stroke("--path", path);
}

/** `replayed` has the replay's rows, if those are shown. */
export function markPod(pen, recorded, replayed) {
  if (!recorded.length) return;
  const moment = chosenMoment.value;
  markSteps(pen, podTimeline.stepBoundsMs, 0, bottomOf(recorded));
  if (replayed.length) {
    const shift = replayShift(moment.replay);
    const bounds = moment.replay.stepBoundsMs.map((ms) => ms + shift);
    markSteps(pen, bounds, replayed[1].top, bottomOf(replayed));
  }
  if (showsPath.value) markPath(pen, recorded);
  if (picked.value?.meeting >= 0) markArrivals(pen, recorded, picked.value.meeting);
  else if (moment) markMoment(pen, recorded, moment);
}
