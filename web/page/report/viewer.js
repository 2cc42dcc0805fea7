// The pod viewer: one step's parts on every core.

import { chart, slot, standouts, themeColor } from "../common/chart.js";
import { caption, element, fill, heading } from "../common/dom.js";
import { counted, formatCount, formatTime } from "../common/format.js";
import { decodeMatrix, largest } from "../common/numbers.js";
import { numberColumn, SortableTable, textColumn } from "../common/table.js";
import { report } from "./data.js";
import { WORST_HOSTS } from "./heat_map.js";
import { hostAxis, hostColumn, hostMarker } from "./hosts.js";
import {
  ALL_STEPS,
  coreHosts,
  coreRows,
  hosts,
  meanCores,
  partOrder,
  selectedHost,
  selectedStep,
} from "./model.js";
import { describeParts, partName, partSwatch, partVariable, stackedBar } from "./parts.js";

const MAX_LISTED_CORES = 16;
const CORE_CHART = { height: 130, barPx: 4 };

function stepControls() {
  const { steps } = report.viewer;
  const options = steps.map((step, index) => element("option", { value: index }, `Step ${step}`));
  const select = element(
    "select",
    { id: "step", "aria-label": "Step", onchange: () => selectedStep.set(Number(select.value)) },
    element("option", { value: ALL_STEPS }, "Mean of all steps"),
    options,
  );
  const mover = (id, label, sign, by) =>
    element(
      "button",
      { id, "aria-label": label, onclick: () => selectedStep.set(selectedStep.value + by) },
      sign,
    );
  const [back, forward] = [
    mover("step-back", "Previous step", "‹", -1),
    mover("step-forward", "Next step", "›", 1),
  ];
  selectedStep.follow((step) => {
    select.value = step;
    back.disabled = step === ALL_STEPS;
    forward.disabled = step === steps.length - 1;
  });
  return [back, select, forward];
}

function coreChart(rows, scale) {
  let bars;
  const paint = (context, width, height) => {
    bars = standouts(
      rows.length,
      width / devicePixelRatio / CORE_CHART.barPx,
      (core) => rows[core].work,
    ).map((core) => rows[core]);
    const layers = partOrder.map((part) => [part, themeColor(partVariable(part))]);
    bars.forEach(({ times }, index) => {
      const [left, wide] = slot(index, bars.length, width);
      let top = height;
      for (const [part, color] of layers) {
        const high = (height * times[part]) / scale;
        top -= high;
        context.fillStyle = color;
        context.fillRect(left, top, wide, high);
      }
    });
  };
  const barAt = (x) => bars[Math.floor(x * bars.length)];
  const first = coreHosts.indexOf(selectedHost.value);
  return [
    first >= 0 &&
      hostMarker(selectedHost.value, (first + hosts[selectedHost.value].cores / 2) / rows.length),
    chart({
      label: "The step's parts on every core",
      height: CORE_CHART.height,
      paint,
      describe: (x) =>
        `${hosts[barAt(x).host].name} ${barAt(x).name}\n${describeParts(barAt(x).times)}`,
      choose: (x) => selectedHost.set(barAt(x).host),
    }),
    hostAxis(),
    caption(
      `All ${counted(rows.length, "core")}; the full height is ${formatTime(scale)}. `,
      "Where cores share a bar, it shows the one that worked longest.",
    ),
  ];
}

const coreColumns = (scale) => [
  { ...hostColumn("Host", (row) => row.host), key: (row) => row.core },
  textColumn("Core", (row) => row.name),
  {
    title: "Parts of the step",
    style: "wide",
    cell: (row) =>
      row.total >= 0 ? stackedBar(row.times, scale) : element("small", null, "not recorded"),
  },
  numberColumn("Working", (row) => row.work, formatTime),
  numberColumn("In collectives", (row) => row.wait, formatTime),
  numberColumn("Step", (row) => row.total, formatTime),
];

export function showViewer(section) {
  const { steps, stepsLeftOut, parts, coreNames } = report.viewer;
  if (!parts.length) return;
  const byStep = decodeMatrix(report.viewer.byStep);
  const crowded = coreNames.length > MAX_LISTED_CORES;
  const overview = element("div");
  const table = new SortableTable({
    noun: "core",
    sortBy: crowded ? coreColumns().findIndex(({ title }) => title === "Working") : 0,
    firstRows: crowded ? WORST_HOSTS : MAX_LISTED_CORES,
    isSelected: (row) => hosts.length > 1 && row.host === selectedHost.value,
  });
  const draw = () => {
    const step = selectedStep.value;
    const rows = step === ALL_STEPS ? meanCores : coreRows(byStep, step * coreNames.length);
    const scale = largest(rows.map((row) => row.total));
    fill(overview, crowded && coreChart(rows, scale));
    table.show(coreColumns(scale), rows);
  };
  fill(
    section,
    heading("Pod viewer", "Where the step goes on each core.", stepControls()),
    element(
      "div.legend",
      null,
      partOrder.map((part) => element("span", null, partSwatch(part), partName(part))),
    ),
    overview,
    table.node,
    stepsLeftOut > 0 &&
      caption(
        `The selector has ${formatCount(steps.length)} steps, the most uneven of each stretch, `,
        `and leaves out ${formatCount(stepsLeftOut)}. The mean covers them all, and so does pod_viewer.json.`,
      ),
  );
  selectedStep.follow(draw);
  selectedHost.follow(draw);
}
