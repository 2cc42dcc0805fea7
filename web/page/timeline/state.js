// What the reader has chosen on the timeline.

import { Selection } from "../common/selection.js";
import { verdict } from "../report/model.js";
import { podTimeline } from "./pod.js";

/**
 * A span of a core, or an event of a host.
 * @typedef {object} Pick
 * @property {number} start
 * @property {number} end
 * @property {() => any} detail what the panel below the lanes shows
 * @property {number} [core]
 * @property {number} [span]
 * @property {number} [meeting]
 * @property {number} [host]
 * @property {Schema.EventDetail} [event]
 */

/** @type {Selection<Pick | undefined>} */
export const picked = new Selection(undefined);
export const chosenMoment = new Selection(
  podTimeline.moments.find((moment) => moment.finding < verdict.findings.length),
);
export const showsReplay = new Selection(false);
export const showsPath = new Selection(false);
export const unfoldedBands = new Selection(new Set());

/** What `podprof view` adds. The report has no events to open. */
export const laneActions = { openCore: undefined };

export function flipMember(selection, member) {
  const members = new Set(selection.value);
  if (!members.delete(member)) members.add(member);
  selection.set(members);
}
