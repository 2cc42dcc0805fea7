// The rows of a host's threads and streams, each followed by its like on the peer.

import { clipped, element } from "../common/dom.js";
import { counted, formatCount, formatTime } from "../common/format.js";
import { range } from "../common/numbers.js";
import { Selection } from "../common/selection.js";
import { naturalOrder } from "../common/table.js";
import { flipMember } from "../timeline/state.js";
import { fetchAndPickEvent } from "./event_detail.js";

const EVENT_ROW_PX = 18;
const PROCESS_ROW_PX = 26;
const TRACK_GAP_PX = 5;
/** A track shows so many levels until it is unfolded. */
const FOLDED_ROWS = 4;
const EVENT_COLORS = 6;

/** The positions of the host's tracks that show all their levels. */
export const unfoldedTracks = new Selection(new Set());

/** The same on every host. Numbers are left out, so that steps look alike. */
function eventColor(name) {
  let hash = 0;
  for (const letter of name.slice(0, 40).replace(/\d/g, ""))
    hash = (31 * hash + letter.codePointAt(0)) % 65521;
  return `--event-${hash % EVENT_COLORS}`;
}

function paintSlices(pen, slices, top) {
  const colors = new Map();
  for (let slice = 0; slice < slices.count; slice++) {
    const [left, right] = [pen.x(slices.start(slice)), pen.x(slices.end(slice))];
    const name = slices.name(slice);
    if (!colors.has(name)) colors.set(name, eventColor(name));
    const width = Math.max(right - left - (right - left > 4 ? 1 : 0), 1);
    pen.context.globalAlpha = slices.events(slice) > 1 ? 0.5 + slices.busyShare(slice) / 2 : 1;
    pen.box(colors.get(name), left, top, width, EVENT_ROW_PX - 1);
    pen.context.globalAlpha = 1;
    if (slices.events(slice) === 1)
      pen.label("--on-light", name, left, right, top + EVENT_ROW_PX / 2 - 0.5);
  }
}

function sliceSeries(trace, slices) {
  const describe = (slice) =>
    slices.events(slice) > 1
      ? `${counted(slices.events(slice), "event")}; zoom in to tell them apart\nThe first: ${slices.name(slice)}`
      : `${slices.name(slice)}\n${formatTime(slices.end(slice) - slices.start(slice))} on ${trace.name}`;
  return {
    count: slices.count,
    start: (slice) => slices.start(slice),
    end: (slice) => slices.end(slice),
    describe,
    pick: (slice) => fetchAndPickEvent(trace, slices.firstEvent(slice)),
  };
}

function trackLabel(track, pair, title) {
  const omitted = track.leftOut ? `; ${formatCount(track.leftOut)} nest too deeply to show` : "";
  const hint = `${track.name}\n${counted(track.events, "event")} in ${counted(track.rows, "level")}${omitted}`;
  if (track.rows <= FOLDED_ROWS) return element("span.clip", { title: hint }, title);
  const isOpen = unfoldedTracks.value.has(pair);
  const onclick = () => flipMember(unfoldedTracks, pair);
  const attributes = { title: hint, "data-key": `track${pair}`, "aria-expanded": isOpen, onclick };
  return element("button.clip", attributes, `${isOpen ? "▾" : "▸"} ${title}`);
}

/** Each row also has its `trace`, and its `place` there. */
function trackRows({ trace, position, isPeer }, pair) {
  const track = trace.tracks[position];
  const count = unfoldedTracks.value.has(pair) ? track.rows : Math.min(track.rows, FOLDED_ROWS);
  const title = isPeer ? `${trace.name}: ${track.name}` : track.name;
  const rows = range(count).map((row) => ({
    trace,
    place: [position, row],
    height: EVENT_ROW_PX,
    label: row === 0 && trackLabel(track, pair, title),
    style: isPeer ? ".peer" : "",
    paint: (pen, top) => {
      if (isPeer) pen.box("--track", 0, top, pen.width, EVENT_ROW_PX);
      if (trace.slices(position, row)) paintSlices(pen, trace.slices(position, row), top);
    },
    series: () => trace.slices(position, row) && sliceSeries(trace, trace.slices(position, row)),
    holds: ({ host, event }) =>
      host === trace.host && event.track === position && event.row === row,
  }));
  return [...rows, { height: TRACK_GAP_PX }];
}

/** Threads differ between hosts in their ids, so those of one name pair up by how busy they are. */
export function pairTracks(traces) {
  const pairs = new Map();
  traces.forEach((trace, side) => {
    const seen = new Map();
    const busiestFirst = [...trace.tracks.entries()].sort(([, a], [, b]) => b.events - a.events);
    for (const [position, { process, name, onDevice }] of busiestFirst) {
      const kind = `${process}\n${onDevice ? name : name.replace(/-?\d+/g, "")}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      const key = `${kind}\n${seen.get(kind)}`;
      pairs.set(key, [...(pairs.get(key) ?? []), { trace, position, isPeer: side > 0 }]);
    }
  });
  return [...pairs.values()];
}

const leadingTrack = ([{ trace, position }]) => trace.tracks[position];

/** The device of `coreName` comes first, then the host with its stepping threads, then the rest. */
export function eventRows(pairs, coreName) {
  const rank = ({ process, onDevice }) =>
    onDevice ? (process.split(" ")[0].endsWith(`:${coreName}`) ? 0 : 2) : 1;
  const order = ([, left], [, right]) => {
    const [a, b] = [leadingTrack(left), leadingTrack(right)];
    return (
      rank(a) - rank(b) ||
      naturalOrder.compare(a.process, b.process) ||
      (a.onDevice ? left[0].position - right[0].position : b.hasSteps - a.hasSteps)
    );
  };
  const sorted = [...pairs.entries()].sort(order);
  return sorted.flatMap(([pair, sides], index) => {
    const { process } = leadingTrack(sides);
    const isFirst = index === 0 || leadingTrack(sorted[index - 1][1]).process !== process;
    const title = { height: PROCESS_ROW_PX, style: ".across.process", label: clipped(process) };
    return [...(isFirst ? [title] : []), ...sides.flatMap((side) => trackRows(side, pair))];
  });
}
