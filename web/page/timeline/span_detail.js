// Picking a core's span, and what is said of it.

import { BUDGET_PARTS } from "../common/budget.js";
import { caption, element, facts, meter, swatch, tag } from "../common/dom.js";
import { counted, formatChange, formatCount, formatTime } from "../common/format.js";
import { numberColumn, plainTable } from "../common/table.js";
import { selectedHost } from "../report/model.js";
import { arrivalsAt, coreTitle, hostOfCore, podTimeline, stripOfCore } from "./pod.js";
import { formatTick } from "./ruler.js";
import { laneActions, picked } from "./state.js";
import { spanTitle } from "./strips.js";

const LAST_ARRIVALS_LISTED = 5;
const FIRST_ARRIVALS_LISTED = 3;

function arrivalTable(meeting) {
  const { cores } = podTimeline.meetings[meeting];
  const arrivals = arrivalsAt(meeting).reverse();
  const [last] = arrivals;
  const listed = arrivals.filter(
    (_, index) => index < LAST_ARRIVALS_LISTED || index >= arrivals.length - FIRST_ARRIVALS_LISTED,
  );
  const columns = [
    numberColumn("Place", (row) => row.place + 1, formatCount),
    {
      title: "Core",
      style: "wide",
      cell: (row) =>
        element(
          "span.branch",
          null,
          coreButton(row.core, ".link"),
          row === last && tag("last", "bad"),
        ),
    },
    { title: "", cell: (row) => meter(row.afterMs / last.afterMs, row === last) },
    numberColumn("Arrived", (row) => row.afterMs, formatChange),
    numberColumn("Waited", (row) => last.afterMs - row.afterMs, formatTime),
  ];
  return element(
    "div.arrivals",
    null,
    plainTable(columns, listed),
    listed.length < cores && caption(`${listed.length} of the ${counted(cores, "core")} that met.`),
  );
}

export function coreButton(core, style = "") {
  const title = coreTitle(core);
  const onclick = () => {
    selectedHost.set(hostOfCore(core));
    laneActions.openCore?.(core);
  };
  const hint = laneActions.openCore ? `Open the events of ${title}` : title;
  return element(`button.clip${style}`, { title: hint, "data-key": `core${core}`, onclick }, title);
}

export const detailHeading = (title, where) =>
  element("h3", null, title, where && element("code.where", null, where));

/** Enough digits to tell its start from its end. */
export const formatInstant = (ms, lengthMs) => formatTick(ms, Math.max(lengthMs, 1e-4) / 100);

function spanDetail(strip, span) {
  const paint = strip.paint(span);
  const [start, length] = [strip.start(span), strip.end(span) - strip.start(span)];
  const open = () => laneActions.openCore(strip.core);
  return [
    element(
      "div",
      null,
      detailHeading(spanTitle(paint), paint.where),
      facts([
        ["Core", coreTitle(strip.core)],
        ["Part", [swatch(BUDGET_PARTS[paint.part].color), BUDGET_PARTS[paint.part].title]],
        ["Start", formatInstant(start, length)],
        ["Length", formatTime(length)],
      ]),
      laneActions.openCore && element("button.link.open", { onclick: open }, "Open its events"),
    ),
    strip.meeting(span) >= 0 && arrivalTable(strip.meeting(span)),
  ];
}

/** It passes over a span that does not exist, as an address may name. */
export function pickSpan(core, span) {
  const strip = stripOfCore.get(core);
  if (!(Number.isInteger(span) && span >= 0 && span < strip?.count)) return;
  const [start, end, meeting] = [strip.start(span), strip.end(span), strip.meeting(span)];
  picked.set({ core, span, start, end, meeting, detail: () => spanDetail(strip, span) });
}
