// What changed from one run to another, as `podprof diff` gives it.

import { element, fill, heading, joined, labelled, meter } from "../common/dom.js";
import { counted, formatChange, formatShare, formatTime } from "../common/format.js";
import { largest } from "../common/numbers.js";
import { ask, serverAddress, withProgress } from "../common/server.js";
import { numberColumn, SortableTable } from "../common/table.js";
import { comparedRuns, runLink, runList } from "./run_list.js";

const DIFF_LISTS = [
  ["Part of the budget", "budget"],
  ["Part of the step", "breakdown"],
  ["Device op", "deviceOps"],
  ["Kernel", "kernels"],
  ["Host op", "hostOps"],
  ["Annotation", "annotations"],
];

function changeTable(title, changes) {
  const scale = largest(changes.map((row) => Math.abs(row.changeMs)));
  const columns = [
    { title, style: "wide", cell: (row) => labelled(row.name, row.module) },
    numberColumn("A", (row) => row.aMs, formatTime),
    numberColumn("B", (row) => row.bMs, formatTime),
    numberColumn("Change", (row) => row.changeMs, formatChange),
    {
      title: "Size",
      key: (row) => Math.abs(row.changeMs),
      cell: (row) => meter(Math.abs(row.changeMs) / scale, row.changeMs > 0),
    },
  ];
  const table = new SortableTable({ noun: "row", sortBy: columns.length - 1, firstRows: 6 });
  return changes.length > 0 && table.show(columns, changes);
}

/** @param {Schema.Diff.Run} run */
function comparedRun(letter, id, run) {
  const listed = runList.value.runs.find((each) => each.id === id) ?? { id, name: id };
  const steps = `${counted(run.steps, "step")} of ${formatTime(run.stepTimeMs)} ± ${formatTime(run.noiseMs)}`;
  return element(
    "div",
    null,
    element("h3", null, `${letter}: `, runLink(listed)),
    element("p", null, joined([counted(run.traces, "trace"), run.steps && steps, run.deviceType])),
    element("p.muted", null, run.verdict[0]),
  );
}

/** @param {Schema.Diff} diff */
function diffBody(diff, [a, b]) {
  const change = diff.stepTimeChange;
  const title = diff.perStep
    ? `B's step is ${formatShare(Math.abs(change))} ${change < 0 ? "shorter" : "longer"} than A's`
    : "A run has no steps, so times are for the whole window";
  return [
    heading(title, diff.perStep && "Times are per step, as means over the hosts."),
    element("div.columns", null, comparedRun("A", a, diff.a), comparedRun("B", b, diff.b)),
    diff.warnings.map((warning) => element("p.doubt", null, warning)),
    element(
      "div.columns.changes",
      null,
      DIFF_LISTS.map(([name, field]) => changeTable(name, diff[field])),
    ),
  ];
}

export function showDiff(section) {
  comparedRuns.follow(async (ids) => {
    history.replaceState(
      null,
      "",
      serverAddress(
        "runs",
        ids.map((id) => ["compare", id]),
      ),
    );
    section.hidden = ids.length < 2;
    if (section.hidden) return;
    const body = element("div");
    fill(section, body);
    const diff = await withProgress(body, "Comparing…", ask("diff", { a: ids[0], b: ids[1] }));
    if (diff) fill(body, diffBody(diff, ids));
    section.scrollIntoView({ block: "nearest" });
  });
}
