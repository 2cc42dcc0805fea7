// The stretch of time that is shown, in milliseconds on the pod's clock.

import { clamp } from "../common/numbers.js";
import { Selection } from "../common/selection.js";
import { verdict } from "../report/model.js";
import { keepInAddress } from "./address.js";
import { findingOf, podTimeline } from "./pod.js";

const SHORTEST_RANGE_MS = 1e-5;
/** A steady fault shows best in about so many steps. */
const STEPS_AT_FIRST = 10;

export const wholeRange = [podTimeline.startMs, podTimeline.endMs];
const rangeLimits = [...wholeRange];
export const shownRange = new Selection([...wholeRange]);

/** Raw events may lie outside the ledger's window. */
export function widenLimits(start, end) {
  rangeLimits[0] = Math.min(rangeLimits[0], start);
  rangeLimits[1] = Math.max(rangeLimits[1], end);
}

export function showRange(start, end) {
  const length = clamp(end - start, SHORTEST_RANGE_MS, rangeLimits[1] - rangeLimits[0]);
  const from = clamp((start + end - length) / 2, rangeLimits[0], rangeLimits[1] - length);
  shownRange.set([from, from + length]);
}

export const showWholeRange = () => showRange(rangeLimits[0], rangeLimits[1]);
export const shownLength = () => shownRange.value[1] - shownRange.value[0];
export const timeAtShare = (share) => shownRange.value[0] + share * shownLength();

/** The time at `share` of the width stays where it is. */
export function zoomBy(factor, share = 0.5) {
  const length = Math.max(shownLength() * factor, SHORTEST_RANGE_MS);
  const start = timeAtShare(share) - share * length;
  showRange(start, start + length);
}

export const panBy = (share) => showRange(timeAtShare(share), timeAtShare(1 + share));
export const zoomTo = ({ start, end }) =>
  showRange(start - (end - start) / 2, end + (end - start) / 2);

export function panTo({ start, end }) {
  if (end < timeAtShare(0.05) || start > timeAtShare(0.95))
    showRange(start - shownLength() / 2, start + shownLength() / 2);
}

export function showFirstRange() {
  const [moment] = podTimeline.moments;
  const hasSteps = podTimeline.stepBoundsMs.length > 2 * STEPS_AT_FIRST;
  if (!hasSteps || !moment || findingOf(moment).kind === "STALLED") return;
  const margin = Math.max(STEPS_AT_FIRST * verdict.stepTimeMs - (moment.endMs - moment.startMs), 0);
  showRange(moment.startMs - margin / 2, moment.endMs + margin / 2);
}

export function keepRangeInAddress() {
  const restore = (text) => {
    const [start, end] = text.split("_").map(Number);
    if (!(start < end && Number.isFinite(end - start))) return;
    widenLimits(start, end);
    showRange(start, end);
  };
  keepInAddress("t", shownRange, (bounds) => bounds.map((ms) => +ms.toFixed(7)).join("_"), restore);
}
