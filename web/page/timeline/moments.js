// Going from a finding to the moment that shows it best.

import { element, toggle } from "../common/dom.js";
import { keepInAddress, keepSwitchInAddress } from "./address.js";
import { findingOf, momentTitle, podTimeline, stripOfCore } from "./pod.js";
import { pickSpan } from "./span_detail.js";
import { chosenMoment, showsReplay } from "./state.js";
import { showRange } from "./time_range.js";

function showMoment(moment) {
  chosenMoment.set(moment);
  showRange(moment.startMs, moment.endMs);
  const strip = stripOfCore.get(moment.core);
  const span = strip.spanAt((moment.causeStartMs + moment.causeEndMs) / 2);
  pickSpan(moment.core, Math.min(span, strip.count - 1));
}

export function momentLink(finding) {
  const moment = podTimeline.moments.find((each) => findingOf(each) === finding);
  const onclick = () => {
    showMoment(moment);
    document.getElementById("timeline").scrollIntoView();
    document.getElementById("pod-lanes").focus({ preventScroll: true });
  };
  return moment && element("button.link.moment", { onclick }, "Show on the timeline");
}

export function momentControls() {
  const { moments } = podTimeline;
  if (!moments.length) return;
  const onchange = () =>
    select.value ? showMoment(moments[select.value]) : chosenMoment.set(undefined);
  const select = element(
    "select",
    { id: "moment", "aria-label": "Finding", onchange },
    element("option", { value: "" }, "No finding marked"),
    moments.map((moment, index) => element("option", { value: index }, momentTitle(moment))),
  );
  const replay = toggle("replay", "Replay without it", showsReplay);
  chosenMoment.follow((moment) => {
    select.value = moment ? moments.indexOf(moment) : "";
    replay.hidden = !moment?.replay;
  });
  keepInAddress(
    "finding",
    chosenMoment,
    (moment) => (moment ? String(moments.indexOf(moment) + 1) : ""),
    (text) => chosenMoment.set(moments[Number(text) - 1]),
  );
  keepSwitchInAddress("replay", showsReplay);
  return [select, replay];
}
