// The op profile tree, and each large module's memory peak.

import { caption, element, fill, heading, labelled, meter } from "../common/dom.js";
import { counted, formatBytes, formatCount, formatShare, formatTime } from "../common/format.js";
import { sum } from "../common/numbers.js";
import { numberColumn, plainTable, SortableTable, textColumn } from "../common/table.js";
import { report } from "./data.js";

/** The rows in view below `node`. One without an op stands for the children left out. */
function visibleOps(node, depth, open) {
  const rows = node.children.flatMap((op) => [
    { op, depth },
    ...(open.has(op) ? visibleOps(op, depth + 1, open) : []),
  ]);
  const restMs = node.timeMs - sum(node.children.map((op) => op.timeMs));
  return node.leftOut ? [...rows, { depth, leftOut: node.leftOut, restMs }] : rows;
}

function opName({ op, depth, leftOut }, open, toggleOp) {
  const style = `--depth: ${depth}`;
  const sign = (text) => element("span.sign", null, text);
  if (!op)
    return element(
      "span.branch.muted",
      { style },
      sign(),
      `${formatCount(leftOut)} smaller, left out`,
    );
  const name = labelled(op.name, op.expression);
  if (!op.children.length) return element("span.branch", { style }, sign(), name);
  return element(
    "button.branch",
    { style, "aria-expanded": open.has(op), onclick: () => toggleOp(op) },
    sign(open.has(op) ? "▾" : "▸"),
    name,
  );
}

function opTree(root) {
  const open = new Set([root.children[0], root.children[0]?.children[0]]);
  const node = element("div.op-tree");
  const toggleOp = (op) => {
    if (!open.delete(op)) open.add(op);
    const position = draw().findIndex((row) => row.op === op);
    node
      .querySelector("tbody")
      .rows[position].querySelector("button")
      .focus({ preventScroll: true });
  };
  const time = (row) => row.op?.timeMs ?? row.restMs;
  const useColumn = (title, field) =>
    root[field] >= 0 ? [numberColumn(title, (row) => row.op?.[field], formatShare)] : [];
  const columns = [
    { title: "Program, category, op", style: "wide", cell: (row) => opName(row, open, toggleOp) },
    { title: "", cell: (row) => meter(time(row) / root.timeMs) },
    numberColumn("Share", (row) => time(row) / root.timeMs, formatShare),
    numberColumn("Time", time, formatTime),
    ...useColumn("Of peak flops", "flopsUse"),
    ...useColumn("Of peak bandwidth", "bandwidthUse"),
  ];
  const draw = () => {
    const rows = visibleOps(root, 0, open);
    fill(node, plainTable(columns, rows));
    return rows;
  };
  draw();
  return node;
}

function memoryPeaks({ modules, modulesLeftOut }) {
  const columns = [
    textColumn("Module", (module) => module.name, "wide"),
    { title: "", cell: (module) => meter(module.peakBytes / modules[0].peakBytes) },
    numberColumn("Peak", (module) => module.peakBytes, formatBytes),
  ];
  const table = new SortableTable({ noun: "module", sortBy: 2, firstRows: 5 });
  return element(
    "div.modules",
    null,
    element("h3", null, "Memory peak of each module, as the compiler planned it"),
    table.show(columns, modules),
    modulesLeftOut > 0 &&
      caption(`This page leaves out ${counted(modulesLeftOut, "smaller module")}.`),
  );
}

export function showPrograms(section) {
  const { programs } = report;
  if (!programs) return;
  fill(
    section,
    heading(
      "Op profile",
      "Time in each program over the whole window, summed over the pod, without idle time.",
    ),
    programs.tree && opTree(programs.tree),
    programs.notes.map((note) => caption(note)),
    programs.modules.length > 0 && memoryPeaks(programs),
  );
}
