// The selected host against the median of the others.

import { caption, element, facts, fill, heading, labelled, tag } from "../common/dom.js";
import {
  formatBytes,
  formatChange,
  formatCount,
  formatShare,
  formatTime,
  UNKNOWN,
} from "../common/format.js";
import { decodeMatrix, largest, sum } from "../common/numbers.js";
import { numberColumn, plainTable } from "../common/table.js";
import { report } from "./data.js";
import {
  blamedHosts,
  hosts,
  meanCores,
  medianOfOthers,
  partOrder,
  PER_STEP,
  selectedHost,
  tables,
  verdict,
  withNode,
} from "./model.js";
import { partName, partSwatch, stackedBar } from "./parts.js";

const DIFFERENCES_SHOWN = 6;
/** Differences from this share of the step are coloured. */
const NOTABLE_SHARE = 0.05;

/** @type {[string, string, (value: number) => string][]} */
const LOAD_FIGURES = [
  ["CPU busy", "cpuBusy", formatShare],
  ["Waiting for a core", "runQueueWait", formatShare],
  ["Throttled by CPU quota", "cpuThrottled", formatShare],
  ["Memory pressure", "memoryPressure", formatShare],
  ["I/O pressure", "ioPressure", formatShare],
  [
    "Network in",
    "networkReceivedBytesPerS",
    (rate) => (rate >= 0 ? `${formatBytes(rate)}/s` : UNKNOWN),
  ],
  [
    "Network out",
    "networkSentBytesPerS",
    (rate) => (rate >= 0 ? `${formatBytes(rate)}/s` : UNKNOWN),
  ],
];

function compared(byHost, host) {
  const others = medianOfOthers(byHost, host);
  return { own: byHost[host], others, change: byHost[host] - others };
}

function changeCell(ms) {
  const notable = verdict.steps && ms >= NOTABLE_SHARE * verdict.stepTimeMs;
  return notable ? element("strong.bad", null, formatChange(ms)) : formatChange(ms);
}

const comparisonColumns = (title, cell) => [
  { title, style: "wide", cell },
  numberColumn("This host", (row) => row.own, formatTime),
  numberColumn("Median", (row) => row.others, formatTime),
  numberColumn("Difference", (row) => row.change, changeCell),
];

/** One slow device of eight would hardly show in the host's mean, so its busiest core stands for it. */
function busiestCore(host) {
  const cores = meanCores.filter((core) => core.host === host);
  const most = largest(cores.map((core) => core.work));
  return cores.find((core) => core.work === most);
}

function compareParts(means, { host, times }) {
  return Array.from(times, (own, part) => {
    const others = medianOfOthers(
      hosts.map((_, other) => means[other * times.length + part]),
      host,
    );
    return { part, own, others, change: own - others };
  });
}

function comparedBars(parts, { host, name: coreName }) {
  const label = hosts[host].cores > 1 ? `${hosts[host].name} ${coreName}` : hosts[host].name;
  const bars = [
    [label, parts.map((row) => row.own)],
    ["Median of the others", parts.map((row) => row.others)],
  ];
  const scale = largest(bars.map(([, times]) => sum(times)));
  return element(
    "div.pair",
    null,
    bars.map(([name, times]) => [
      element("span.host.clip", null, name),
      element("div", null, stackedBar(times, scale)),
      element("span.number", null, formatTime(sum(times))),
    ]),
  );
}

function partsTable(parts, { host, name }) {
  const columns = comparisonColumns("Part", ({ part }) => [partSwatch(part), partName(part)]);
  return element(
    "div.parts",
    null,
    element("h3", null, "The mean step", hosts[host].cores > 1 && ` on its busiest core, ${name}`),
    plainTable(
      columns,
      partOrder.map((part) => parts[part]),
    ),
  );
}

function excessTable(host) {
  const rows = Object.values(tables)
    .flatMap((table) => table.rows)
    .map((row) => ({ ...row, ...compared(row.times, host) }))
    .filter((row) => row.change > 0)
    .sort((a, b) => b.change - a.change);
  const name = (row) => labelled(row.name, row.noun);
  return element(
    "div.excess",
    null,
    element("h3", null, `Where it spends more, ${PER_STEP}`),
    rows.length
      ? plainTable(comparisonColumns("Name", name), rows.slice(0, DIFFERENCES_SHOWN))
      : element("p.muted", null, "In no op, kernel, annotation or tf.data stage."),
    caption(
      rows.length > DIFFERENCES_SHOWN &&
        `The ${DIFFERENCES_SHOWN} largest of ${formatCount(rows.length)}. `,
      hosts[host].cores > 1 && "Device ops and kernels are means over the host's devices.",
    ),
  );
}

function loadFacts(host) {
  const pairs = LOAD_FIGURES.map(([label, field, format]) => {
    const { own, others } = compared(
      hosts.map(({ load }) => (load?.[field] >= 0 ? load[field] : NaN)),
      host,
    );
    return [
      label,
      own >= 0 && [format(own), element("span.caption", null, ` median ${format(others)}`)],
    ];
  });
  return (
    pairs.some(([, value]) => value) && [
      element("h3", null, "The machine during the window"),
      facts(pairs),
    ]
  );
}

export function showComparison(section) {
  if (hosts.length < 2) return;
  const means = decodeMatrix(report.viewer.hostMeans);
  selectedHost.follow((host) => {
    const core = busiestCore(host);
    const parts = core ? compareParts(means, core) : [];
    const hasSteps = Number.isFinite(parts[0]?.change);
    fill(
      section,
      heading(
        [
          `${withNode(hosts[host])} against the median`,
          blamedHosts.has(host) && tag("straggler", "bad"),
        ],
        "Healthy hosts wait in collectives; the host that they wait for spends that time elsewhere.",
      ),
      hasSteps && comparedBars(parts, core),
      element("div.columns", null, hasSteps && partsTable(parts, core), excessTable(host)),
      loadFacts(host),
    );
  });
}
