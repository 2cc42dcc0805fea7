"use strict";
// The data (proto/report.proto), and what the reader has selected in it.

const report = JSON.parse(document.getElementById("data").textContent);
const { verdict, hosts } = report;
const PER_STEP = verdict.steps ? "per step" : "in the window";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const known = (values) => values.filter(Number.isFinite);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(known(values)) / known(values).length;
/** NaN if none is known. */
const largest = (values) =>
  known(values).reduce((most, value) => (most > value ? most : value), NaN);

function median(values) {
  const sorted = Float64Array.from(known(values)).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const medianOfOthers = (byHost, host) => median(byHost.filter((_, index) => index !== host));

function decodeMatrix(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

const matrixRow = (matrix, row, width) => matrix.subarray(row * width, (row + 1) * width);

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

const tables = {
  deviceOps: decodeTable(report.deviceOps, "device op"),
  kernels: decodeTable(report.kernels, "kernel"),
  hostOps: decodeTable(report.hostOps, "host op"),
  annotations: decodeTable(report.annotations, "annotation"),
  stages: decodeTable(report.tfData?.waits ?? { rows: [] }, "tf.data stage"),
};

const COLLECTIVES_ID = 2;
const waitingPart = report.viewer.partIds.indexOf(COLLECTIVES_ID);
/** Waiting is stacked last, so that a core which works longer sticks out of the rest. */
const partOrder = range(report.viewer.parts.length).sort(
  (a, b) => (a === waitingPart) - (b === waitingPart),
);

const coreHosts = hosts.flatMap((host, index) => Array(host.cores).fill(index));
const sparseCores = new Set(report.viewer.sparseCores);

/** One step on every core. A SparseCore takes no part in the waiting, so its work is not compared. */
function coreRows(matrix, firstRow) {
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

const meanCores = coreRows(decodeMatrix(report.viewer.coreMeans), 0);

const withNode = ({ name, node }) => (node && node !== name ? `${name} (on ${node})` : name);
const hostByName = new Map(hosts.map((host, index) => [host.name, index]));
const stragglers = verdict.findings.filter((finding) => finding.kind === "STRAGGLER");
const blamedHosts = new Set(
  stragglers.flatMap(({ traces }) => traces.map((name) => hostByName.get(name))),
);

/** A value that sections follow. */
class Selection {
  constructor(value) {
    this.value = value;
    this.followers = [];
  }

  set(value) {
    this.value = value;
    for (const follower of this.followers) follower(value);
  }

  /** Calls `follower` now, and after every change. */
  follow(follower) {
    this.followers.push(follower);
    follower(this.value);
  }
}

const ALL_STEPS = -1;
const selectedHost = new Selection([...blamedHosts][0] ?? 0);
/** A position in report.viewer.steps, or ALL_STEPS. */
const selectedStep = new Selection(ALL_STEPS);
