// The pod timeline's data (proto/podprof/pod_timeline.proto), decoded. Times are milliseconds on
// the pod's clock.

import { counted } from "../common/format.js";
import { decodeMatrix, firstIndex, largest, range } from "../common/numbers.js";
import { report } from "../report/data.js";
import { hosts, matrixRow, verdict } from "../report/model.js";

/** @type {Partial<Schema.PodTimeline>} */
export const podTimeline = report.timeline ?? {
  startMs: 0,
  endMs: largest(hosts.map((host) => host.startMs + host.windowMs)) || 1,
  cores: "",
  paints: [],
  strips: [],
  bands: [],
  stepBoundsMs: [],
  moments: [],
  pathCores: [],
  typicalHosts: [0, 1].slice(0, hosts.length),
};

const coreTable = decodeMatrix(podTimeline.cores);
export const coreCount = coreTable.length / 3;
export const hostOfCore = (core) => coreTable[3 * core];
export const nameOfCore = (core) => podTimeline.coreNames[coreTable[3 * core + 1]];
export const bandOfCore = (core) => coreTable[3 * core + 2];

const sharesHost = (core) =>
  hostOfCore(core - 1) === hostOfCore(core) || hostOfCore(core + 1) === hostOfCore(core);
export const coreTitle = (core) =>
  hosts[hostOfCore(core)].name + (sharesHost(core) ? ` ${nameOfCore(core)}` : "");

/** One core's spans, which follow one another. */
export class Strip {
  /** @param {Schema.PodTimeline.Strip} stored */
  constructor(stored) {
    this.core = stored.core;
    this.startMs = stored.startMs;
    this.spans = decodeMatrix(stored.spans);
    this.count = this.spans.length / 3;
  }

  start(span) {
    return span ? this.end(span - 1) : this.startMs;
  }

  end(span) {
    return this.startMs + this.spans[3 * span];
  }

  paint(span) {
    return podTimeline.paints[this.spans[3 * span + 1]];
  }

  /** A position in podTimeline.meetings, or NaN. */
  meeting(span) {
    return this.spans[3 * span + 2];
  }

  /** The first span that ends after `ms`, or `count`. */
  spanAt(ms) {
    return firstIndex(this.count, (span) => this.end(span) > ms);
  }
}

export const recordedStrips = podTimeline.strips.map((stored) => new Strip(stored));
export const stripOfCore = new Map(recordedStrips.map((strip) => [strip.core, strip]));

/** Those that the report kept, in order. `place` counts from 0 among all that arrived. */
export function arrivalsAt(meeting) {
  const { firstMs, arrivals } = podTimeline.meetings[meeting];
  const table = decodeMatrix(arrivals);
  return range(table.length / 3).map((row) => {
    const [core, place, afterMs] = matrixRow(table, row, 3);
    return { core, place, afterMs, ms: firstMs + afterMs };
  });
}

export const stepName = (step) => String(podTimeline.stepNumbers[step] ?? step + 1);

const allFindings = [...verdict.findings, ...verdict.observations];
export const findingOf = (moment) => allFindings[moment.finding];

/** Like "node02: fusion.3". */
export function momentTitle(moment) {
  const { kind, cause, traces } = findingOf(moment);
  const what = cause || kind.toLowerCase().replace("_", " ");
  if (kind === "STALLED")
    return traces.length ? `${coreTitle(moment.core)} stopped first` : "Stalled";
  if (kind === "STRAGGLER") return `${coreTitle(moment.core)}: ${what}`;
  return `${traces.length && traces.length < hosts.length ? counted(traces.length, "host") : "All hosts"}: ${what}`;
}
