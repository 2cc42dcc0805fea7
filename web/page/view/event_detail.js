// Picking one event, and what is said of it.

import { element, facts, fill } from "../common/dom.js";
import { formatTime } from "../common/format.js";
import { problemNote } from "../common/server.js";
import { plainTable } from "../common/table.js";
import { detailHeading, formatInstant } from "../timeline/span_detail.js";
import { picked } from "../timeline/state.js";

/** Where a failed request about events is told. */
export const eventsStatus = element("div");
export const showEventsProblem = (error) => fill(eventsStatus, problemNote(error));

/** XLA's ops have it as an argument, and Python's calls in their names. */
function sourceLine({ name, arguments: pairs }) {
  const stated = pairs.find((pair) => pair.name === "where" || pair.name === "source");
  const [, file, line] = name.match(/^\$?(\S+\.py)[:(](\d+)/) ?? [];
  return stated?.value ?? (file && `${file}:${line}`);
}

/** @param {Schema.EventDetail} event */
function eventDetail(trace, event) {
  const { process, name } = trace.tracks[event.track];
  const length = event.endMs - event.startMs;
  const columns = [
    { title: "Argument", cell: (pair) => pair.name },
    { title: "Value", style: "wide prose", cell: (pair) => pair.value },
  ];
  return [
    element(
      "div",
      null,
      detailHeading(event.name, sourceLine(event)),
      facts([
        ["Host", trace.name],
        [process || "Track", name],
        ["Start", formatInstant(event.startMs + trace.shiftMs, length)],
        ["Length", formatTime(length)],
      ]),
    ),
    event.arguments.length > 0 && plainTable(columns, event.arguments),
  ];
}

/** @param {Schema.EventDetail} event */
export function pickEvent(trace, event) {
  const [start, end] = [event.startMs + trace.shiftMs, event.endMs + trace.shiftMs];
  picked.set({ host: trace.host, event, start, end, detail: () => eventDetail(trace, event) });
}

export const fetchAndPickEvent = (trace, id) =>
  trace.ask("event", { id }).then((event) => pickEvent(trace, event), showEventsProblem);
