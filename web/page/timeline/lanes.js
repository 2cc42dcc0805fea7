// A scrolling pane of rows on the shown range: labels on the left, and one canvas for those in view.

import { hideTooltip, keepPainted, showTooltip } from "../common/chart.js";
import { element, fill } from "../common/dom.js";
import { clamp, firstIndex } from "../common/numbers.js";
import { Pen } from "../common/pen.js";
import { picked } from "./state.js";
import {
  panBy,
  panTo,
  shownLength,
  shownRange,
  timeAtShare,
  zoomBy,
  zoomTo,
} from "./time_range.js";

/**
 * What can be picked in a row, in the order of time.
 * @typedef {object} Series
 * @property {number} count
 * @property {(index: number) => number} start
 * @property {(index: number) => number} end
 * @property {(index: number) => string} describe
 * @property {(index: number) => void} pick
 *
 * @typedef {object} Row
 * @property {number} height
 * @property {any} [label] a `data-key` in it keeps the focus when the rows are replaced
 * @property {string} [style] classes of the label, like ".named"
 * @property {(pen: Pen, top: number) => void} [paint]
 * @property {() => Series | undefined} [series]
 * @property {(pick: object) => boolean} [holds]
 * @property {number} [top] set by Lanes
 */

/** A pointer this near to something hits it, and a press that moves no further is a click. */
const POINTER_SLACK_PX = 3;
const WHEEL_PX_TO_DOUBLE = 200;

/** Where the pointer is, as a share of the width. The keys zoom around it. */
export const pointerPlace = { share: 0.5 };

function nearestIn(series, ms) {
  const after = firstIndex(series.count, (index) => series.end(index) > ms);
  const isBefore =
    after === series.count || (after > 0 && ms - series.end(after - 1) < series.start(after) - ms);
  return isBefore ? after - 1 : after;
}

export class Lanes {
  /** decorate(pen) draws over the rows, whose `top` it may use. */
  constructor(id, label, decorate) {
    this.decorate = decorate;
    /** @type {Row[]} */
    this.rows = [];
    this.labels = element("div.labels");
    this.canvas = element("canvas", {
      role: "img",
      "aria-label": label,
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => this.move(event),
      onpointerup: (event) => this.release(event),
      onpointercancel: () => (this.drag = undefined),
      onpointerleave: () => {
        pointerPlace.share = 0.5;
        hideTooltip();
      },
      ondblclick: () => picked.value && zoomTo(picked.value),
    });
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    const attributes = {
      id,
      role: "group",
      "aria-label": label,
      tabindex: 0,
      onscroll: () => this.repaint(),
      onkeydown: (event) => this.step(event),
    };
    this.node = element("div.lanes", attributes, this.labels, this.canvas);
    keepPainted(this.canvas, () => this.paint());
    shownRange.follow(() => this.repaint());
    picked.follow(() => this.repaint());
  }

  /** @param {Row[]} rows */
  show(rows) {
    const focused = this.labels.querySelector(":focus")?.dataset.key;
    let top = 0;
    for (const row of rows) {
      row.top = top;
      top += row.height;
    }
    this.rows = rows;
    const label = (row) =>
      element(
        `div${row.style ?? ""}`,
        { style: `top: ${row.top}px; height: ${row.height}px` },
        row.label,
      );
    fill(this.labels, rows.filter((row) => row.label).map(label));
    this.node.style.setProperty("--rows", `${top}px`);
    this.labels.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
    this.repaint();
  }

  rowsInView() {
    const { scrollTop, clientHeight } = this.node;
    return this.rows.filter(
      (row) => row.top + row.height > scrollTop && row.top < scrollTop + clientHeight,
    );
  }

  repaint() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.paint();
    });
  }

  paint() {
    const pen = new Pen(this.canvas, shownRange.value);
    if (!pen.width) return;
    pen.context.translate(0, -Math.round(this.node.scrollTop));
    for (const row of this.rowsInView()) row.paint?.(pen, row.top);
    this.decorate(pen);
    const row = this.pickedRow();
    if (row) pen.outline("--text", picked.value.start, picked.value.end, row.top, row.height);
  }

  pickedRow() {
    return picked.value && this.rows.find((row) => row.holds?.(picked.value));
  }

  scrollToRow(row) {
    if (!row) return;
    const lowest = row.top + 2 * row.height - this.node.clientHeight;
    this.node.scrollTop = clamp(this.node.scrollTop, lowest, row.top - row.height);
  }

  shareAt(event) {
    const { left, width } = this.canvas.getBoundingClientRect();
    return (event.clientX - left) / width;
  }

  hit(event) {
    const y = event.clientY - this.canvas.getBoundingClientRect().top + this.node.scrollTop;
    const series = this.rows.find((row) => y < row.top + row.height)?.series?.();
    if (!series?.count) return;
    const ms = timeAtShare(this.shareAt(event));
    const index = nearestIn(series, ms);
    const slack = (POINTER_SLACK_PX * shownLength()) / this.canvas.clientWidth;
    if (ms > series.start(index) - slack && ms < series.end(index) + slack)
      return { series, index };
  }

  press(event) {
    if (event.button) return;
    this.drag = { x: event.clientX, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
    hideTooltip();
  }

  move(event) {
    pointerPlace.share = clamp(this.shareAt(event), 0, 1);
    if (!this.drag) {
      const hit = this.hit(event);
      if (hit) showTooltip(event, hit.series.describe(hit.index));
      else hideTooltip();
    } else if (this.drag.hasMoved || Math.abs(event.clientX - this.drag.x) > POINTER_SLACK_PX) {
      panBy((this.drag.x - event.clientX) / this.canvas.clientWidth);
      this.drag = { x: event.clientX, hasMoved: true };
    }
  }

  release(event) {
    const isClick = this.drag && !this.drag.hasMoved;
    this.drag = undefined;
    if (!isClick) return;
    const hit = this.hit(event);
    if (hit) hit.series.pick(hit.index);
    else picked.set(undefined);
  }

  /** A plain turn of the wheel is left to scroll. */
  wheel(event) {
    if (event.ctrlKey || event.metaKey)
      zoomBy(2 ** (event.deltaY / WHEEL_PX_TO_DOUBLE), this.shareAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      panBy(event.deltaX / this.canvas.clientWidth);
    else return;
    event.preventDefault();
    hideTooltip();
  }

  /** The arrow keys move the pick along its row, or to the same time in the next row. */
  step(event) {
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if ((!along && !across) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const from = this.pickedRow();
    const rows = this.rows.filter((row) => row === from || row.series?.()?.count);
    const row = from ? rows[rows.indexOf(from) + (across ?? 0)] : rows[0];
    const series = row?.series();
    if (!series?.count) return;
    const ms = from ? (picked.value.start + picked.value.end) / 2 : timeAtShare(0.5);
    const index = nearestIn(series, ms) + (from && along ? along : 0);
    this.scrollToRow(row);
    if (index < 0 || index === series.count) return panBy(along / 2);
    panTo({ start: series.start(index), end: series.end(index) });
    series.pick(index);
  }
}
