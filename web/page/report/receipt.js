// What was captured, what is missing, and how far the clocks can be trusted.

import { caption, element, facts, fill, heading } from "../common/dom.js";
import {
  formatBytes,
  formatChange,
  formatCount,
  formatDate,
  formatTime,
  UNKNOWN,
} from "../common/format.js";
import { largest } from "../common/numbers.js";
import { numberColumn, SortableTable, textColumn } from "../common/table.js";
import { report } from "./data.js";
import { hostColumn } from "./hosts.js";
import { hostByName, hosts, selectedHost, verdict } from "./model.js";

export function clockQuality() {
  if (hosts.length < 2) return "";
  const count = (source) => hosts.filter((host) => host.clock === source).length;
  if (count("measured") === hosts.length)
    return `within ±${formatTime(largest(hosts.map((host) => host.clockBoundMs)))}`;
  if (count("measured"))
    return `${formatCount(count("measured"))} of ${formatCount(hosts.length)} measured`;
  return count("estimated") ? "estimated" : "not measured";
}

function noteList(title, tone, { texts, leftOut }) {
  return (
    texts.length > 0 && [
      element(`h3.${tone}`, null, title),
      element(
        "ul",
        null,
        texts.map((text) => element("li", null, text)),
      ),
      leftOut > 0 && caption(`${formatCount(leftOut)} more are in pod_viewer.json.`),
    ]
  );
}

function absenceTable() {
  const columns = [
    {
      ...textColumn("Name", (row) => row.name),
      cell: (row) => element("span.host.clip", { title: row.name }, row.name),
    },
    { title: "Cause", style: "wide prose", cell: (row) => row.cause },
  ];
  return element(
    "div.absent",
    null,
    element("h3.bad", null, "Missing"),
    new SortableTable({ noun: "missing trace" }).show(columns, report.absent),
  );
}

function receiptColumns() {
  const ifClock = (field) => (host) => (host.clock === "assumed" ? NaN : host[field]);
  return [
    hostColumn("Trace", (host) => hostByName.get(host.name)),
    ...(hosts.some((host) => host.node) ? [textColumn("Node", (host) => host.node)] : []),
    { title: "", style: "wide prose doubt", cell: (host) => host.remark },
    numberColumn("Steps", (host) => host.steps, formatCount),
    numberColumn("Events", (host) => host.events, formatCount),
    numberColumn("Size", (host) => host.sizeBytes || NaN, formatBytes),
    numberColumn("Start", (host) => host.startMs, formatChange),
    numberColumn("Window", (host) => host.windowMs, formatTime),
    textColumn("Clock", (host) => host.clock),
    numberColumn("Offset", ifClock("clockOffsetMs"), formatChange),
    numberColumn("Bound", ifClock("clockBoundMs"), (ms) =>
      ms > 0 ? `±${formatTime(ms)}` : UNKNOWN,
    ),
  ];
}

export function showReceipt(section) {
  const traces = new SortableTable({
    noun: "trace",
    isSelected: (host) => hosts.length > 1 && host === hosts[selectedHost.value],
  });
  const { collectives } = verdict;
  const pairedBy = (rule) => rule !== "nothing" && rule;
  fill(
    section,
    heading(
      "Capture receipt",
      "What each host delivered. Starts are on the corrected clock, after the earliest.",
    ),
    facts([
      ["Job", report.job],
      ["Started", report.startUnixMs > 0 && formatDate(report.startUnixMs)],
      ["Window asked for", report.requestedMs && formatTime(report.requestedMs)],
      ["Steps paired by", pairedBy(verdict.stepsPairedBy)],
      [
        "Collectives paired by",
        pairedBy(collectives.pairedBy) &&
          collectives.pairedBy + (collectives.ambiguous ? " (ambiguous)" : ""),
      ],
      ["Clocks", clockQuality()],
    ]),
    traces.node,
    report.absent.length > 0 && absenceTable(),
    noteList("Errors", "bad", report.errors),
    noteList("Warnings", "doubt", report.warnings),
    noteList("Notes", "muted", report.info),
  );
  selectedHost.follow(() => traces.show(receiptColumns(), hosts));
}
