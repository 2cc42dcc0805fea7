// Finding an open host's events by name.

import { element, fill } from "../common/dom.js";
import { formatCount } from "../common/format.js";
import { KEY_ACTIONS } from "../timeline/keys.js";
import { picked } from "../timeline/state.js";
import { panTo, shownLength, shownRange, zoomBy } from "../timeline/time_range.js";
import { pickEvent, showEventsProblem } from "./event_detail.js";

/** `trace()` gives the trace to search. */
export function searchBox(trace) {
  const count = element("span.muted", { id: "matches", role: "status" });
  const find = async (backwards) => {
    const searched = trace();
    if (!searched || !input.value) return;
    const from = picked.value?.host === searched.host && picked.value.event;
    /** @type {Schema.SearchResult} */
    const { matches, place, event } = await searched.ask("search", {
      text: input.value,
      start: from ? from.startMs : shownRange.value[0] - searched.shiftMs,
      id: from ? from.id : -1,
      ...(backwards && { backwards: 1 }),
    });
    fill(count, matches ? `${formatCount(place + 1)} of ${formatCount(matches)}` : "No match");
    if (!event) return;
    pickEvent(searched, event);
    const share = (event.endMs - event.startMs) / shownLength();
    if (share > 0 && share < 0.005) zoomBy(20 * share);
    panTo(picked.value);
  };
  const input = element("input", {
    id: "search",
    type: "search",
    placeholder: "Find events, then Enter",
    "aria-label": "Find events by name",
    oninput: () => fill(count),
    onkeydown: (event) => event.key === "Enter" && find(event.shiftKey).catch(showEventsProblem),
  });
  KEY_ACTIONS["/"] = () => input.focus();
  return [count, input];
}
