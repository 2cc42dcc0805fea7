// The pod timeline's section.

import { BUDGET_PARTS } from "../common/budget.js";
import { caption, element, fill, heading, swatch, toggle } from "../common/dom.js";
import { counted, formatCount, formatTime } from "../common/format.js";
import { keepInAddress, keepSetInAddress, keepSwitchInAddress, opensAtView } from "./address.js";
import { keyHints, listenForKeys, zoomButtons } from "./keys.js";
import { Lanes } from "./lanes.js";
import { markPod } from "./marks.js";
import { momentControls } from "./moments.js";
import { coreCount, findingOf, podTimeline } from "./pod.js";
import { FLAG_ROW_PX, recordedRows, replayRows } from "./pod_rows.js";
import { timeRuler } from "./ruler.js";
import { pickSpan } from "./span_detail.js";
import {
  chosenMoment,
  laneActions,
  picked,
  showsPath,
  showsReplay,
  unfoldedBands,
} from "./state.js";
import { keepRangeInAddress, showFirstRange } from "./time_range.js";

function podPane() {
  let [recorded, replayed] = [[], []];
  const label = "What each core did over time";
  const lanes = new Lanes("pod-lanes", label, (pen) => markPod(pen, recorded, replayed));
  const draw = () => {
    recorded = recordedRows();
    replayed =
      showsReplay.value && chosenMoment.value?.replay ? replayRows(chosenMoment.value) : [];
    lanes.show([{ height: FLAG_ROW_PX }, ...recorded, ...replayed]);
  };
  for (const selection of [unfoldedBands, showsReplay, chosenMoment]) selection.follow(draw);
  showsPath.follow(() => lanes.repaint());
  picked.follow(() => lanes.scrollToRow(lanes.pickedRow()));
  return lanes.node;
}

function partsLegend() {
  const used = new Set(podTimeline.paints.map(({ part }) => part));
  const key = ({ title, color }) => element("span", null, swatch(color), title);
  const parts = BUDGET_PARTS.filter((_, part) => used.has(part));
  return element("div.legend", null, parts.map(key), keyHints());
}

function omissionsCaption() {
  const { strips, bands, pooledMs, meetingsLeftOut, moments } = podTimeline;
  const withoutReplay = moments.filter(
    (each) => !each.replay && findingOf(each).kind !== "STALLED",
  );
  const notes = [
    bands.some(({ cores }) => cores > 1) &&
      "A band stacks what its cores do at each moment; click its name for their lanes.",
    strips.length < coreCount &&
      `The bands are drawn from ${formatCount(strips.length)} of ${counted(coreCount, "core")}, from the most ordinary of each to the oddest.`,
    pooledMs > 0 && `Spans under ${formatTime(pooledMs)} may be summed by part, without names.`,
    podTimeline.namesAreCut && "Some spans lack their names.",
    podTimeline.callsAreSampled && "Arrivals are known for a sample of the collectives.",
    meetingsLeftOut > 0 &&
      `This page leaves out the arrivals at ${counted(meetingsLeftOut, "collective")}.`,
    podTimeline.pathIsCut && "The critical path lacks its start.",
    withoutReplay.length > 0 &&
      `This page has no replay of ${counted(withoutReplay.length, "smaller finding")}.`,
  ];
  return caption(notes.filter(Boolean).join(" "));
}

function detailPanel() {
  const panel = element("div.detail", { id: "detail", "aria-live": "polite" });
  const close = { "aria-label": "Clear the selection", onclick: () => picked.set(undefined) };
  picked.follow((pick) =>
    fill(panel, pick && [pick.detail(), element("button.close", close, "×")]),
  );
  return panel;
}

function keepViewInAddress() {
  keepRangeInAddress();
  keepSwitchInAddress("path", showsPath);
  keepSetInAddress("bands", unfoldedBands, Number);
  keepInAddress(
    "span",
    picked,
    (pick) => (pick && "span" in pick ? `${pick.core}_${pick.span}` : ""),
    (text) => {
      const [core, span] = text.split("_").map(Number);
      pickSpan(core, span);
    },
  );
}

/** `podprof view` gives a way to open a core's events, and controls and panes of its own. */
export function showTimeline(section, { openCore = undefined, controls = [], panes = [] } = {}) {
  laneActions.openCore = openCore;
  showFirstRange();
  keepViewInAddress();
  fill(
    section,
    heading(
      "Pod timeline",
      "Every core on one clock. Select a collective to see who was last.",
      momentControls(),
      podTimeline.pathCores.length > 0 && toggle("path", "Critical path", showsPath),
      controls,
      zoomButtons(),
    ),
    timeRuler(),
    coreCount > 0 && podPane(),
    partsLegend(),
    panes,
    detailPanel(),
    omissionsCaption(),
  );
  listenForKeys(section);
  if (opensAtView) requestAnimationFrame(() => section.scrollIntoView());
}
