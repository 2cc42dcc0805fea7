// The rows of the pod: a lane for a core, a band for cores that behave alike, and their replay.

import { BUDGET_PARTS } from "../common/budget.js";
import { element, joined } from "../common/dom.js";
import { counted, formatShare, formatTime } from "../common/format.js";
import { firstIndex } from "../common/numbers.js";
import { verdict } from "../report/model.js";
import { bandOfCore, coreTitle, momentTitle, podTimeline, recordedStrips, Strip } from "./pod.js";
import { coreButton, pickSpan } from "./span_detail.js";
import { flipMember, unfoldedBands } from "./state.js";
import { nameSpans, paintStrips } from "./strips.js";
import { shownRange } from "./time_range.js";

const LANE_PX = 28;
const BAND_PX = 48;
export const FLAG_ROW_PX = 20;
const REPLAY_HEADING_PX = 44;
const ROW_GAP_PX = 3;

function spanSeries(strip, note) {
  const describe = (span) => {
    const { part, name, where } = strip.paint(span);
    const length = formatTime(strip.end(span) - strip.start(span));
    const lines = [
      coreTitle(strip.core) + note,
      `${BUDGET_PARTS[part].title}: ${length}`,
      name,
      where,
    ];
    return lines.filter(Boolean).join("\n");
  };
  return {
    count: strip.count,
    start: (span) => strip.start(span),
    end: (span) => strip.end(span),
    describe,
    pick: (span) => pickSpan(strip.core, span),
  };
}

function bandLabel(position) {
  const band = podTimeline.bands[position];
  const isOpen = unfoldedBands.value.has(position);
  const attributes = {
    "data-key": `band${position}`,
    "aria-expanded": isOpen,
    title: `Its cores differ from their mean in at most ${formatShare(band.difference)} of the time.`,
    onclick: () => flipMember(unfoldedBands, position),
  };
  const shown = isOpen && band.strips.length < band.cores && `${band.strips.length} shown`;
  return element(
    "button.clip",
    attributes,
    `${isOpen ? "▾" : "▸"} ${counted(band.cores, "core")}`,
    element("small.clip", null, joined([`on ${counted(band.hosts, "host")}`, shown])),
  );
}

/** `shift()` gives how far to move the strips in time. */
function stripRow(strips, height, shift) {
  const paint = (pen, top) => {
    const weighted = strips.map((strip) => [strip, 1 / strips.length]);
    paintStrips(pen, weighted, top + 1, height - ROW_GAP_PX, shift());
    if (strips.length === 1) nameSpans(pen, strips[0], top + height / 2 - 0.5, shift());
  };
  return { height, paint, strips };
}

/** Each row also has `strips`, and covers(core). */
function bandRows(position, allStrips, shift) {
  const band = podTimeline.bands[position];
  const strips = band.strips.map((strip) => allStrips[strip]);
  const style = band.named ? ".named" : "";
  const lane = (strip) => ({
    ...stripRow([strip], LANE_PX, shift),
    label: coreButton(strip.core),
    style: band.cores > 1 ? `${style}.member` : style,
    covers: (core) => core === strip.core,
  });
  if (band.cores === 1) return strips.map(lane);
  const lanes = unfoldedBands.value.has(position) ? strips.map(lane) : [];
  const whole = {
    ...stripRow(strips, BAND_PX, shift),
    label: bandLabel(position),
    style,
    covers: (core) => bandOfCore(core) === position && !lanes.some((row) => row.covers(core)),
  };
  return [whole, ...lanes];
}

const everyBandsRows = (strips, shift) =>
  podTimeline.bands.flatMap((_, position) => bandRows(position, strips, shift));

export function recordedRows() {
  return everyBandsRows(recordedStrips, () => 0).map((row) => ({
    ...row,
    series: () => spanSeries(row.strips[0], row.strips.length > 1 ? ", one of the band" : ""),
    holds: (pick) => "core" in pick && row.covers(pick.core),
  }));
}

/** A replay runs ever further ahead, so it is moved to begin the first step in view on time. */
export function replayShift(replay) {
  const bounds = podTimeline.stepBoundsMs;
  const next = firstIndex(bounds.length, (step) => bounds[step] >= shownRange.value[0]);
  const step = bounds[next] < shownRange.value[1] ? next : Math.max(next - 1, 0);
  return bounds[step] - replay.stepBoundsMs[step] || 0;
}

export function replayRows(moment) {
  const { replay } = moment;
  const shift = () => replayShift(replay);
  const words = [
    element("strong", null, `Replayed without the cause (${momentTitle(moment)})`),
    replay.mendsOthers && ", and without the costlier stragglers",
    `. A step takes ${formatTime(replay.stepMs)} instead of ${formatTime(verdict.stepTimeMs)}.`,
  ];
  // The broken steps at the window's edges are not mended.
  const paintWholeSteps = (row) => (pen, top) => {
    row.paint(pen, top);
    pen.context.clearRect(0, top, pen.x(replay.stepBoundsMs[0] + shift()), row.height);
    pen.context.clearRect(
      pen.x(replay.stepBoundsMs.at(-1) + shift()),
      top,
      2 * pen.width,
      row.height,
    );
  };
  const strips = replay.strips.map((stored) => new Strip(stored));
  return [
    { height: REPLAY_HEADING_PX, style: ".across", label: element("span.clip", null, words) },
    ...everyBandsRows(strips, shift).map((row) => ({ ...row, paint: paintWholeSteps(row) })),
  ];
}
