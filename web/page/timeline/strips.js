// Paints strips. Each column of pixels stacks the parts by their shares of it, so that spans
// narrower than a pixel, and the many cores of a band, keep their weight and their colours.

import { BUDGET_PARTS } from "../common/budget.js";
import { MEAN_LETTER_PX } from "../common/pen.js";

const PART_COUNT = BUDGET_PARTS.length;

/** Adds the strip's time to `shares`, which has a row of parts for each column. */
function addShares(shares, pen, strip, weight, shiftMs) {
  const columns = shares.length / PART_COUNT;
  const scale = columns / (pen.end - pen.start);
  const origin = pen.start - shiftMs;
  let span = strip.spanAt(origin);
  let from = Math.max((strip.start(span) - origin) * scale, 0);
  for (; span < strip.count && from < columns; span++) {
    const exact = (strip.end(span) - origin) * scale;
    // An edge between two wide spans is drawn sharp.
    const isSharp = exact - from > 2 && (strip.end(span + 1) - strip.end(span)) * scale > 2;
    const to = Math.min(isSharp ? Math.round(exact) : exact, columns);
    const { part } = strip.paint(span);
    while (from < to) {
      const column = Math.floor(from);
      const end = Math.min(to, column + 1);
      shares[column * PART_COUNT + part] += (end - from) * weight;
      from = end;
    }
  }
}

/** `weighted` has pairs of a strip and its share of the height. */
export function paintStrips(pen, weighted, top, height, shiftMs = 0) {
  const columns = Math.floor(pen.width * devicePixelRatio);
  const pixel = 1 / devicePixelRatio;
  const shares = new Float32Array(columns * PART_COUNT);
  for (const [strip, weight] of weighted) addShares(shares, pen, strip, weight, shiftMs);
  const filled = new Float32Array(columns);
  const snap = (share) => Math.round(share * height * devicePixelRatio) * pixel;
  BUDGET_PARTS.forEach(({ color }, part) => {
    let run = { column: 0, low: 0, high: 0 };
    for (let column = 0; column <= columns; column++) {
      const low = snap(filled[column]);
      filled[column] += shares[column * PART_COUNT + part];
      const high = snap(filled[column]);
      if (low === run.low && high === run.high) continue;
      const width = (column - run.column) * pixel;
      if (run.high > run.low)
        pen.box(color, run.column * pixel, top + height - run.high, width, run.high - run.low);
      run = { column, low, high };
    }
  });
}

export const spanTitle = ({ part, name }) => name || BUDGET_PARTS[part].title;

export function nameSpans(pen, strip, middle, shiftMs) {
  for (let span = strip.spanAt(pen.start - shiftMs); span < strip.count; span++) {
    const [left, right] = [pen.x(strip.start(span) + shiftMs), pen.x(strip.end(span) + shiftMs)];
    if (left > pen.width) break;
    const paint = strip.paint(span);
    const { field, ink } = BUDGET_PARTS[paint.part];
    const text = field === "waiting" ? "waiting" : spanTitle(paint);
    // A few letters of a name only add noise.
    if (right - left > MEAN_LETTER_PX * Math.min(text.length + 2, 14))
      pen.label(ink, text, left, right, middle);
  }
}
