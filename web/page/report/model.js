// The data (proto/podprof/report.proto), and what the reader has selected in it.

import { decodeMatrix, largest, median, range, sum } from "../common/numbers.js";
import { Selection } from "../common/selection.js";
import { report } from "./data.js";

export const { verdict, hosts } = report;
export const PER_STEP = verdict.steps ? "per step" : "in the window";

export const medianOfOthers = (byHost, host) => median(byHost.filter((_, index) => index !== host));

export const matrixRow = (matrix, row, width) => matrix.subarray(row * width, (row + 1) * width);

/** A Report.Table whose rows have their times decoded, and their spread between hosts. */
function decodeTable(table, noun) {
  const rows = table.rows.map((row) => {
    const times = decodeMatrix(row.times);
    const most = largest(times);
    const least = -largest(times.map((time) => -time));
    return {
      ...row,
      noun,
      times,
      least,
      most,
      median: median(times),
      slowest: times.indexOf(most),
    };
  });
  return { ...table, noun, rows };
}

export const tables = {
  deviceOps: decodeTable(report.deviceOps, "device op"),
  kernels: decodeTable(report.kernels, "kernel"),
  hostOps: decodeTable(report.hostOps, "host op"),
  annotations: decodeTable(report.annotations, "annotation"),
  stages: decodeTable(report.tfData?.waits ?? { rows: [] }, "tf.data stage"),
};

const COLLECTIVES_ID = 2;
const waitingPart = report.viewer.partIds.indexOf(COLLECTIVES_ID);
/** Waiting is stacked last, so that a core which works longer sticks out of the rest. */
export const partOrder = range(report.viewer.parts.length).sort(
  (a, b) => Number(a === waitingPart) - Number(b === waitingPart),
);

export const coreHosts = hosts.flatMap((host, index) => Array(host.cores).fill(index));
export const sparseCores = new Set(report.viewer.sparseCores);

/** One step on every core. A SparseCore takes no part in the waiting, so its work is not compared. */
export function coreRows(matrix, firstRow) {
  return report.viewer.coreNames.map((name, core) => {
    const times = matrixRow(matrix, firstRow + core, partOrder.length);
    const total = sum(times);
    const wait = times[waitingPart] ?? 0;
    return {
      core,
      name,
      host: coreHosts[core],
      times,
      total,
      wait,
      work: sparseCores.has(core) ? NaN : total - wait,
    };
  });
}

export const meanCores = coreRows(decodeMatrix(report.viewer.coreMeans), 0);

export const withNode = ({ name, node }) => (node && node !== name ? `${name} (on ${node})` : name);
export const hostByName = new Map(hosts.map((host, index) => [host.name, index]));
const stragglers = verdict.findings.filter((finding) => finding.kind === "STRAGGLER");
export const blamedHosts = new Set(
  stragglers.flatMap(({ traces }) => traces.map((name) => hostByName.get(name))),
);

export const ALL_STEPS = -1;
export const selectedHost = new Selection([...blamedHosts][0] ?? 0);
/** A position in report.viewer.steps, or ALL_STEPS. */
export const selectedStep = new Selection(ALL_STEPS);
