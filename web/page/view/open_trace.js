// A host's raw trace on the server, and the slices of it that are in view. Its times are moved
// onto the pod's clock here.

import { decodeBytes } from "../common/numbers.js";
import { ask, currentRun } from "../common/server.js";
import { hosts } from "../report/model.js";
import { shownRange, widenLimits } from "../timeline/time_range.js";

/** The server's limit. */
const MOST_COLUMNS = 4096;

/** One row's slices. A slice is an event, or neighbours that are too narrow to tell apart. */
class Slices {
  /** @param {Schema.SliceList.Row} stored */
  constructor(stored, names, shiftMs) {
    this.times = new Float64Array(decodeBytes(stored.times));
    this.facts = new Uint32Array(decodeBytes(stored.facts));
    this.names = names;
    this.shiftMs = shiftMs;
    this.count = this.times.length / 2;
  }

  start(slice) {
    return this.times[2 * slice] + this.shiftMs;
  }

  end(slice) {
    return this.times[2 * slice + 1] + this.shiftMs;
  }

  firstEvent(slice) {
    return this.facts[4 * slice];
  }

  name(slice) {
    return this.names[this.facts[4 * slice + 1]];
  }

  events(slice) {
    return this.facts[4 * slice + 2];
  }

  busyShare(slice) {
    return this.facts[4 * slice + 3] / 1000;
  }
}

export class OpenTrace {
  constructor(host) {
    this.host = host;
    this.name = hosts[host].name;
    this.shiftMs = hosts[host].startMs;
    /** @type {Schema.TrackList.Track[]} */
    this.tracks = [];
    /** @type {Map<string, Slices>} */
    this.rows = new Map();
    this.isFetching = false;
  }

  ask(route, parameters) {
    return ask(route, { run: currentRun, host: this.name, ...parameters });
  }

  async open() {
    /** @type {Schema.TrackList} */
    const { tracks, startMs, endMs, memoryShare } = await this.ask("tracks");
    this.memoryShare = memoryShare;
    this.tracks = tracks;
    if (tracks.length) widenLimits(startMs + this.shiftMs, endMs + this.shiftMs);
    return this;
  }

  slices(track, row) {
    return this.rows.get(`${track}.${row}`);
  }

  /**
   * Fetches `rows`, pairs of a track and a row, for the shown range. One request runs at a time, so
   * that quick zooming does not queue them up. Resolves to whether there is something new to draw.
   */
  async fetchRows(rows, columns) {
    const query = {
      start: shownRange.value[0] - this.shiftMs,
      end: shownRange.value[1] - this.shiftMs,
      columns: Math.min(columns, MOST_COLUMNS),
      rows: rows.map(([track, row]) => `${track}.${row}.${row + 1}`).join(),
    };
    if (this.isFetching || !rows.length || JSON.stringify(query) === this.lastQuery) return false;
    this.lastQuery = JSON.stringify(query);
    this.isFetching = true;
    /** @type {Schema.SliceList} */
    const answer = await this.ask("slices", query).finally(() => (this.isFetching = false));
    const decoded = (row) => new Slices(row, answer.names, this.shiftMs);
    this.rows = new Map(answer.rows.map((row) => [`${row.track}.${row.row}`, decoded(row)]));
    return true;
  }
}
