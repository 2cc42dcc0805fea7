// Hosts by steps. A large pod gets a map of all hosts, and named rows for the worst.

import { chart, slot, standouts, themeColor } from "../common/chart.js";
import { element, fill, heading, percent, tabs } from "../common/dom.js";
import { counted, formatChange, formatTime } from "../common/format.js";
import { decodeMatrix, largest, mean, median, range } from "../common/numbers.js";
import { Selection } from "../common/selection.js";
import { sortRows } from "../common/table.js";
import { report } from "./data.js";
import { hostAxis, hostLink, hostMarker } from "./hosts.js";
import { hosts, selectedHost, selectedStep, verdict } from "./model.js";

const MAX_NAMED_HOSTS = 24;
export const WORST_HOSTS = 8;
const HEAT_ROW_PX = 24;
const STEP_LABELS = 16;
const POD_MAP = { height: 120, cellPx: 5 };
/** The scale reaches at least this share of the step, so that noise stays pale. */
const LEAST_FULL_HEAT = 0.25;

const heatColumns = report.heatMap.firstSteps.length;

function heatMetric(description, base64) {
  const values = decodeMatrix(base64);
  const at = (host, column) => values[column * hosts.length + host];
  const byHost = range(hosts.length).map((host) =>
    range(heatColumns).map((column) => at(host, column)),
  );
  const low = description.low(values);
  const high = Math.max(largest(values), low + LEAST_FULL_HEAT * verdict.stepTimeMs);
  return { ...description, at, low, high, means: byHost.map(mean) };
}

function heatMetrics() {
  const lateness = {
    title: "Lateness",
    explanation:
      "How much longer each host worked than the median of the others, who then waited for it.",
    format: formatChange,
    low: () => 0,
  };
  const duration = {
    title: "Step time",
    explanation: "How long each step took on each host.",
    format: formatTime,
    low: median,
  };
  return [
    heatMetric(lateness, report.heatMap.lateness),
    heatMetric(duration, report.heatMap.duration),
  ].filter((metric) => Number.isFinite(metric.high));
}

/** A function from a value of the metric to its colour. */
function heatColors(metric) {
  const channels = (color) => [1, 3, 5].map((start) => parseInt(color.slice(start, start + 2), 16));
  const stops = range(3).map((stop) => channels(themeColor(`--heat-${stop}`)));
  return (value) => {
    const place = 2 * Math.max((value - metric.low) / (metric.high - metric.low) || 0, 0);
    const stop = place < 1 ? 0 : 1;
    return `rgb(${stops[stop].map((from, index) => from + (stops[stop + 1][index] - from) * (place - stop))})`;
  };
}

function columnName(column) {
  const [first, last] = [report.heatMap.firstSteps[column], report.heatMap.lastSteps[column]];
  return first === last ? `step ${first}` : `steps ${first} to ${last}`;
}

/** `grid(width, height)` gives rows of [host, column] cells, for a canvas of that many CSS pixels. */
function heatChart(metric, label, height, grid) {
  let rows;
  const cellAt = (x, y) => {
    const row = rows[Math.floor(y * rows.length)];
    return row[Math.floor(x * row.length)];
  };
  const paint = (context, pixelsWide, pixelsHigh) => {
    const colorOf = heatColors(metric);
    const [dot, dotColor] = [2 * devicePixelRatio, themeColor("--part-8")];
    rows = grid(pixelsWide / devicePixelRatio, height);
    rows.forEach((row, y) => {
      row.forEach((cell, x) => {
        const [left, wide] = slot(x, row.length, pixelsWide);
        const [top, high] = slot(y, rows.length, pixelsHigh);
        const value = metric.at(...cell);
        context.fillStyle = Number.isNaN(value) ? dotColor : colorOf(value);
        if (!Number.isNaN(value)) context.fillRect(left, top, wide, high);
        else context.fillRect(left + ((wide - dot) >> 1), top + ((high - dot) >> 1), dot, dot);
      });
    });
  };
  const describe = (x, y) => {
    const [host, column] = cellAt(x, y);
    return `${hosts[host].name}, ${columnName(column)}\n${metric.title}: ${metric.format(metric.at(host, column))}`;
  };
  const choose = (x, y) => {
    const [host, column] = cellAt(x, y);
    const distances = report.viewer.steps.map(
      (step) => -Math.abs(step - report.heatMap.firstSteps[column]),
    );
    selectedStep.set(distances.indexOf(largest(distances)));
    selectedHost.set(host);
  };
  return chart({ label, height, paint, describe, choose });
}

function stepAxis() {
  const { firstSteps } = report.heatMap;
  const every = Math.ceil(heatColumns / Math.min(STEP_LABELS, innerWidth / 80));
  const labels = range(Math.floor(heatColumns / every)).map((index) => {
    const style = `position: absolute; left: ${percent((index * every + 0.5) / heatColumns)}; translate: -50%`;
    return element("span", { style }, String(firstSteps[index * every]));
  });
  return element("div.axis", { style: "position: relative" }, labels);
}

function namedRows(metric, shown) {
  const grid = (width) =>
    shown.map((host) =>
      standouts(heatColumns, width / 2, (column) => metric.at(host, column)).map((column) => [
        host,
        column,
      ]),
    );
  const row = (host, content) =>
    element(host === selectedHost.value ? "div.selected" : "div", null, content);
  return element(
    "div.heat",
    { style: `--row: ${HEAT_ROW_PX}px` },
    element(
      "div.rows",
      null,
      shown.map((host) => row(host, hostLink(host))),
    ),
    heatChart(metric, `${metric.title} by host and step`, shown.length * HEAT_ROW_PX, grid),
    element(
      "div.rows.number",
      null,
      shown.map((host) => row(host, metric.format(metric.means[host]))),
    ),
    element("div.axis", null, "Step"),
    stepAxis(),
    element("div.axis", { style: "justify-content: end" }, "Mean"),
  );
}

function podMap(metric) {
  const grid = (width, height) => {
    const worstIn = (column) =>
      standouts(hosts.length, width / POD_MAP.cellPx, (host) => metric.at(host, column));
    const peaks = range(heatColumns).map((column) =>
      largest(hosts.map((_, host) => metric.at(host, column))),
    );
    return standouts(heatColumns, height / POD_MAP.cellPx, (column) => peaks[column]).map(
      (column) => worstIn(column).map((host) => [host, column]),
    );
  };
  return [
    element(
      "h3",
      null,
      `All ${counted(hosts.length, "host")} from left to right, steps from top to bottom`,
    ),
    hostMarker(selectedHost.value, (selectedHost.value + 0.5) / hosts.length),
    heatChart(metric, `${metric.title} of all hosts`, POD_MAP.height, grid),
    hostAxis(),
  ];
}

function heatFigures(metric) {
  const all = range(hosts.length);
  if (hosts.length <= MAX_NAMED_HOSTS) return namedRows(metric, all);
  const worst = sortRows(all, { key: (host) => metric.means[host] }, false).slice(0, WORST_HOSTS);
  return [
    podMap(metric),
    element(
      "h3",
      null,
      `The ${WORST_HOSTS} highest on average`,
      !worst.includes(selectedHost.value) && ", and the selected host",
    ),
    namedRows(metric, [...new Set([...worst, selectedHost.value])]),
  ];
}

export function showHeatMap(section) {
  const metrics = heatMetrics();
  if (!metrics.length) return;
  const chosen = new Selection(metrics[0]);
  const [explanation, body] = [element("span"), element("div")];
  const pooled = report.heatMap.firstSteps.some(
    (first, column) => first !== report.heatMap.lastSteps[column],
  );
  const draw = () => {
    const metric = chosen.value;
    fill(explanation, metric.explanation);
    fill(
      body,
      heatFigures(metric),
      element(
        "div.legend.muted",
        null,
        element(
          "span",
          null,
          `${metric.format(metric.low)} or less`,
          element("span.ramp"),
          metric.format(metric.high),
        ),
        element("span", null, "Dot: not recorded or not compared."),
        element("span", null, "Click a cell to select its host and step."),
        pooled && element("span", null, "Each column is the worst of several steps."),
      ),
    );
  };
  fill(
    section,
    heading("Hosts by steps", explanation, metrics.length > 1 && tabs(metrics, chosen)),
    body,
  );
  chosen.follow(draw);
  selectedHost.follow(draw);
}
