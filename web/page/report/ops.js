// Ops, kernels and annotations, with the spread between hosts.

import { caption, element, fill, heading, labelled, percent, tabs } from "../common/dom.js";
import { counted, formatCount, formatShare, formatTime } from "../common/format.js";
import { largest } from "../common/numbers.js";
import { Selection } from "../common/selection.js";
import { numberColumn, SortableTable, textColumn } from "../common/table.js";
import { hostColumn } from "./hosts.js";
import { hosts, PER_STEP, selectedHost, tables } from "./model.js";

function spreadMeter(row, scale) {
  const span = `left: ${percent(row.least / scale)}; width: ${percent((row.most - row.least) / scale)}`;
  return element(
    "div.meter",
    null,
    element("div.range", { style: span }),
    element("div.median", { style: `left: ${percent(row.median / scale)}` }),
  );
}

const nameColumn = () => ({
  ...textColumn("Name", (row) => row.name, "wide"),
  cell: (row) => labelled(row.name, row.detail),
});

export function spreadColumns({ rows }) {
  const scale = largest(rows.map((row) => row.most));
  const calls = rows.some((row) => row.calls)
    ? [numberColumn("Calls", (row) => row.calls, formatCount)]
    : [];
  if (hosts.length === 1)
    return [nameColumn(), numberColumn("Self time", (row) => row.most, formatTime), ...calls];
  return [
    nameColumn(),
    numberColumn("Median", (row) => row.median, formatTime),
    numberColumn("Least", (row) => row.least, formatTime),
    numberColumn("Most", (row) => row.most, formatTime),
    { title: "Spread", key: (row) => row.most - row.least, cell: (row) => spreadMeter(row, scale) },
    hostColumn("Most on", (row) => row.slowest),
    numberColumn("Selected host", (row) => row.times[selectedHost.value], formatTime),
    ...calls,
  ];
}

export function leftOutCaption({ leftOut, leftOutShare, noun }) {
  return (
    leftOut > 0 &&
    caption(
      `This page leaves out ${counted(leftOut, `smaller ${noun}`)}, ${formatShare(leftOutShare)} of the time. `,
      "Ops and kernels are all in op_stats.json.",
    )
  );
}

export function showOps(section) {
  const choices = [
    { title: "Device ops", table: tables.deviceOps, unit: " and device" },
    { title: "Kernels", table: tables.kernels, unit: " and device" },
    { title: "Host ops", table: tables.hostOps, unit: ", summed over threads" },
    {
      title: "Annotations",
      table: tables.annotations,
      unit: ", for each host's longest annotations",
    },
  ].filter(({ table }) => table.rows.length);
  if (!choices.length) return;
  for (const choice of choices)
    choice.view = new SortableTable({ noun: choice.table.noun, sortBy: 1 });

  const chosen = new Selection(choices[0]);
  const [explanation, body] = [element("span"), element("div")];
  const filter = element("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter by name",
    oninput: () => draw(),
  });
  const draw = () => {
    const { table, view, unit } = chosen.value;
    const wanted = filter.value.toLowerCase();
    const rows = table.rows.filter((row) =>
      `${row.name} ${row.detail}`.toLowerCase().includes(wanted),
    );
    fill(explanation, `Self time ${PER_STEP}${unit}.`);
    fill(
      body,
      view.show(spreadColumns(table), rows),
      !rows.length && caption("No name matches."),
      leftOutCaption(table),
    );
  };
  fill(section, heading("Ops and kernels", explanation, tabs(choices, chosen), filter), body);
  chosen.follow(draw);
  selectedHost.follow(draw);
}
