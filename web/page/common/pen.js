// Drawing on a canvas whose width stands for a range of time. Lengths are CSS pixels.

import { themeColor } from "./chart.js";
import { clamp } from "./numbers.js";

const LEAST_LABEL_PX = 28;
export const MEAN_LETTER_PX = 6;

export class Pen {
  /**
   * Clears the canvas.
   * @param {HTMLCanvasElement} canvas
   * @param {number[]} bounds
   */
  constructor(canvas, [start, end]) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.start = start;
    this.end = end;
    this.colors = new Map();
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    /** @type {CanvasRenderingContext2D} */
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = "11px Inter, system-ui, sans-serif";
    this.context.textBaseline = "middle";
  }

  /** Far places are drawn just outside, since a canvas loses precision there. */
  x(ms) {
    return clamp(((ms - this.start) / (this.end - this.start)) * this.width, -9, this.width + 9);
  }

  color(name) {
    if (!this.colors.has(name)) this.colors.set(name, themeColor(name));
    return this.colors.get(name);
  }

  box(color, left, top, width, height) {
    this.context.fillStyle = this.color(color);
    this.context.fillRect(left, top, width, height);
  }

  text(color, text, left, middle) {
    this.context.fillStyle = this.color(color);
    this.context.fillText(text, left, middle);
  }

  /** As much of `text` as fits between two places. */
  label(color, text, left, right, middle) {
    const from = Math.max(left, 0) + 4;
    const room = Math.min(right, this.width) - from - 3;
    if (room < LEAST_LABEL_PX) return;
    const letters = Math.floor(room / MEAN_LETTER_PX);
    this.context.fillStyle = this.color(color);
    const shown = text.length > letters ? `${text.slice(0, letters - 1)}…` : text;
    this.context.fillText(shown, from, middle + 0.5, room);
  }

  /** Strokes `path` with a rim of the page's colour, so that it shows on any part. */
  stroke(color, path) {
    this.context.lineJoin = "round";
    this.context.strokeStyle = this.color("--card");
    this.context.lineWidth = 4.5;
    this.context.stroke(path);
    this.context.strokeStyle = this.color(color);
    this.context.lineWidth = 2;
    this.context.stroke(path);
  }

  outline(color, start, end, top, height) {
    const path = new Path2D();
    path.rect(this.x(start), top + 1, Math.max(this.x(end) - this.x(start), 1), height - 2);
    this.stroke(color, path);
  }

  /** Words on a plate, centred on `x` as far as the edges allow. */
  flag(color, text, x, top) {
    const width = this.context.measureText(text).width + 12;
    const left = clamp(x - width / 2, 0, Math.max(this.width - width, 0));
    this.box(color, left, top, width, 16);
    this.text("--card", text, left + 6, top + 8.5);
  }
}
