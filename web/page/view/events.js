// The pane of an open host's events, beside those of a typical peer.

import { caption, element, fill } from "../common/dom.js";
import { counted } from "../common/format.js";
import { Selection } from "../common/selection.js";
import { withProgress } from "../common/server.js";
import { hostByName, hosts, selectedHost } from "../report/model.js";
import { keepInAddress, keepSetInAddress } from "../timeline/address.js";
import { Lanes } from "../timeline/lanes.js";
import { bottomOf, markSteps } from "../timeline/marks.js";
import { hostOfCore, nameOfCore, podTimeline } from "../timeline/pod.js";
import { flipMember, picked } from "../timeline/state.js";
import { eventsStatus, fetchAndPickEvent, showEventsProblem } from "./event_detail.js";
import { eventRows, pairTracks, unfoldedTracks } from "./event_rows.js";
import { OpenTrace } from "./open_trace.js";
import { searchBox } from "./search.js";

/** @type {Selection<{host: number, core?: number} | undefined>} */
export const openedLane = new Selection(undefined);
/** The open host's trace, and then its peer's, as they arrive. */
const openTraces = new Selection([]);

export const openCore = (core) => openedLane.set({ host: hostOfCore(core), core });
export const peerOf = (host) => podTimeline.typicalHosts.find((typical) => typical !== host);

export function openHostButton() {
  const onclick = () => openedLane.set({ host: selectedHost.value });
  const button = element("button.clip", { id: "open-host", onclick });
  selectedHost.follow((host) => fill(button, `Events of ${hosts[host].name}`));
  return button;
}

async function loadTraces(lane) {
  openTraces.set([]);
  for (const host of [lane.host, peerOf(lane.host)].filter((each) => each !== undefined)) {
    const { name, events } = hosts[host];
    const status = element("div");
    fill(eventsStatus, status);
    const text = `Reading ${counted(events, "event")} of ${name}…`;
    const trace = await withProgress(status, text, new OpenTrace(host).open());
    if (!trace || openedLane.value !== lane) return;
    openTraces.set([...openTraces.value, trace]);
    // Two traces that do not fit together would be read in turn at each zoom.
    if (host === lane.host && trace.memoryShare > 0.45 && peerOf(host) !== undefined)
      return fill(status, caption("A peer's trace would not fit beside this one. Raise --memory."));
  }
}

function eventLanes() {
  const fetchShown = async (pen, trace) => {
    /** @type {any[]} */
    const rows = lanes.rowsInView();
    const places = rows.filter((row) => row.trace === trace).map((row) => row.place);
    if (await trace.fetchRows(places, pen.width)) lanes.repaint();
  };
  const lanes = new Lanes("event-lanes", "Threads and streams", (pen) => {
    if (lanes.rows.length) markSteps(pen, podTimeline.stepBoundsMs, 0, bottomOf(lanes.rows));
    for (const trace of openTraces.value) fetchShown(pen, trace).catch(showEventsProblem);
    lanes.node.setAttribute(
      "aria-busy",
      openTraces.value.some((trace) => trace.isFetching),
    );
  });
  let pairs = [];
  const draw = () => {
    const core = openedLane.value?.core;
    pairs = pairTracks(openTraces.value);
    lanes.show(eventRows(pairs, core === undefined ? "" : nameOfCore(core)));
  };
  openTraces.follow(draw);
  unfoldedTracks.follow(draw);
  picked.follow((pick) => {
    if (!pick?.event) return;
    const isPicked = ({ trace, position }) =>
      trace.host === pick.host && position === pick.event.track;
    if (!lanes.pickedRow())
      flipMember(
        unfoldedTracks,
        pairs.findIndex((sides) => sides.some(isPicked)),
      );
    lanes.scrollToRow(lanes.pickedRow());
  });
  return lanes.node;
}

function keepEventsInAddress() {
  keepInAddress(
    "host",
    openedLane,
    (lane) => (lane ? hosts[lane.host].name : ""),
    (name) => openedLane.set(hostByName.has(name) ? { host: hostByName.get(name) } : undefined),
  );
  keepSetInAddress("tracks", unfoldedTracks, Number);
  // An event can be asked for only once its trace is open.
  let wanted = [];
  const restore = (text) => (wanted = text.split("_").map(Number));
  keepInAddress(
    "event",
    picked,
    (pick) => (pick?.event ? `${pick.host}_${pick.event.id}` : ""),
    restore,
  );
  openTraces.follow((traces) => {
    const [host, id] = wanted;
    if (id === undefined || traces.at(-1)?.host !== host) return;
    wanted = [];
    fetchAndPickEvent(traces.at(-1), id);
  });
}

export function eventsPane() {
  const [title, beside] = [element("h3"), element("span.caption")];
  openTraces.follow(([, peer]) =>
    fill(beside, peer && ` beside ${peer.name}, a typical peer, on grey`),
  );
  const close = element("button", { onclick: () => openedLane.set(undefined) }, "Close");
  const controls = element(
    "div.controls",
    null,
    searchBox(() => openTraces.value[0]),
    close,
  );
  const pane = element(
    "div",
    { id: "events" },
    element("div.heading", null, title, controls),
    eventsStatus,
    eventLanes(),
  );
  openedLane.follow((lane) => {
    pane.hidden = !lane;
    document.getElementById("timeline").classList.toggle("has-events", Boolean(lane));
    if (picked.value?.event) picked.set(undefined);
    if (!lane) return openTraces.set([]);

    fill(title, `Events of ${hosts[lane.host].name}`, beside);
    unfoldedTracks.set(new Set());
    loadTraces(lane);
  });
  keepEventsInAddress();
  return pane;
}
