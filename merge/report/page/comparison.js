"use strict";
// The selected host against the median of the others.

const DIFFERENCES_SHOWN = 6;
/** Differences from this share of the step are coloured. */
const NOTABLE_SHARE = 0.05;

const LOAD_FIGURES = [
  ["CPU busy", "cpuBusy", formatShare],
  ["Waiting for a core", "runQueueWait", formatShare],
  ["Throttled by CPU quota", "cpuThrottled", formatShare],
  ["Memory pressure", "memoryPressure", formatShare],
  ["I/O pressure", "ioPressure", formatShare],
  ["Network in", "networkReceivedBytesPerS", (rate) => (rate >= 0 ? `${formatBytes(rate)}/s` : UNKNOWN)],
  ["Network out", "networkSentBytesPerS", (rate) => (rate >= 0 ? `${formatBytes(rate)}/s` : UNKNOWN)],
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

function compareParts(means, host) {
  const count = report.viewer.parts.length;
  return range(count).map((part) => ({ part, ...compared(hosts.map((_, other) => means[other * count + part]), host) }));
}

function comparedBars(parts, host) {
  const bars = [[hosts[host].name, parts.map((row) => row.own)], ["Median of the others", parts.map((row) => row.others)]];
  const scale = largest(bars.map(([, times]) => sum(times)));
  return element("div.pair", null, bars.map(([name, times]) => [
    element("span.host.clip", null, name),
    element("div", null, stackedBar(times, scale)),
    element("span.number", null, formatTime(sum(times))),
  ]));
}

function partsTable(parts) {
  const columns = comparisonColumns("Part", ({ part }) => [partSwatch(part), partName(part)]);
  return element("div.parts", null, element("h3", null, "The mean step"), plainTable(columns, parts));
}

function excessTable(host) {
  const rows = Object.values(tables)
    .flatMap((table) => table.rows)
    .map((row) => ({ ...row, ...compared(row.times, host) }))
    .filter((row) => row.change > 0)
    .sort((a, b) => b.change - a.change);
  const name = (row) => element("span.clip", { title: `${row.name}\n${row.detail}` }, row.name, " ", element("small", null, row.noun));
  return element("div.excess", null, element("h3", null, `Where it spends more, ${PER_STEP}`),
    rows.length ? plainTable(comparisonColumns("Name", name), rows.slice(0, DIFFERENCES_SHOWN))
      : element("p.muted", null, "In no op, kernel, annotation or tf.data stage."),
    rows.length > DIFFERENCES_SHOWN && caption(`The ${DIFFERENCES_SHOWN} largest of ${formatCount(rows.length)}.`));
}

function loadFacts(host) {
  const pairs = LOAD_FIGURES.map(([label, field, format]) => {
    const { own, others } = compared(hosts.map(({ load }) => (load?.[field] >= 0 ? load[field] : NaN)), host);
    return [label, own >= 0 && [format(own), element("span.caption", null, ` median ${format(others)}`)]];
  });
  return pairs.some(([, value]) => value) && [element("h3", null, "The machine during the window"), facts(pairs)];
}

function showComparison(section) {
  if (hosts.length < 2) return;
  const means = decodeMatrix(report.viewer.hostMeans);
  selectedHost.follow((host) => {
    const parts = compareParts(means, host);
    const hasSteps = Number.isFinite(parts[0]?.change);
    fill(
      section,
      heading([`${hosts[host].name} against the median`, blamedHosts.has(host) && tag("straggler", "bad")],
        "Healthy hosts wait in collectives; the host that they wait for spends that time elsewhere."),
      hasSteps && comparedBars(parts, host),
      element("div.columns", null, hasSteps && partsTable(parts), excessTable(host)),
      loadFacts(host),
    );
  });
}
