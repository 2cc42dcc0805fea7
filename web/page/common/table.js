// A table that sorts, and shows more rows on request.

import { caption, clipped, element, fill } from "./dom.js";
import { counted, formatCount } from "./format.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
export const naturalOrder = new Intl.Collator("en", { numeric: true });

/** Columns have a title, a style, cell(row), and key(row) if they can be sorted. */
export const textColumn = (title, key, style = "") => ({
  title,
  style,
  key,
  cell: (row) => clipped(key(row)),
  rising: true,
});
export const numberColumn = (title, key, format) => ({
  title,
  style: "number",
  key,
  cell: (row) => format(key(row)),
});
/** Unknown figures go last in either direction. */
export function sortRows(rows, column, rising) {
  const direction = rising ? 1 : -1;
  const compare = ([a], [b]) =>
    typeof a === "string"
      ? direction * naturalOrder.compare(a, b)
      : Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || direction * (a - b) || 0;
  return rows
    .map((row) => [column.key(row), row])
    .sort(compare)
    .map(([, row]) => row);
}

function tableRow(columns, row, selected) {
  const cells = columns.map((column) => element("td", { class: column.style }, column.cell(row)));
  return element(selected ? "tr.selected" : "tr", null, cells);
}

const tableFrame = (headings, rows) =>
  element(
    "div.scroller",
    null,
    element(
      "table",
      null,
      element("thead", null, element("tr", null, headings)),
      element("tbody", null, rows),
    ),
  );

export function plainTable(columns, rows) {
  const headings = columns.map((column) => element("th", { class: column.style }, column.title));
  return tableFrame(
    headings,
    rows.map((row) => tableRow(columns, row)),
  );
}

/** Selected rows stay in view even where the order puts them beyond the last row shown. */
export class SortableTable {
  constructor({ noun, sortBy = 0, firstRows = FIRST_ROWS, isSelected = (_row) => false }) {
    this.noun = noun;
    this.sortBy = sortBy;
    this.isSelected = isSelected;
    this.limit = firstRows;
    this.reversed = false;
    this.node = element("div");
  }

  show(columns, rows) {
    this.columns = columns;
    this.rows = rows;
    this.draw();
    return this.node;
  }

  get rising() {
    return Boolean(this.columns[this.sortBy].rising) !== this.reversed;
  }

  sort(index) {
    this.reversed = index === this.sortBy && !this.reversed;
    this.sortBy = index;
    this.draw();
    this.node.querySelector("[aria-sort] button").focus({ preventScroll: true });
  }

  showMore() {
    this.limit += MORE_ROWS;
    this.draw();
  }

  heading(column, index) {
    const order = index === this.sortBy ? (this.rising ? "ascending" : "descending") : null;
    const button =
      column.key && element("button", { onclick: () => this.sort(index) }, column.title);
    return element("th", { class: column.style, "aria-sort": order }, button || column.title);
  }

  draw() {
    const sorted = sortRows(this.rows, this.columns[this.sortBy], this.rising);
    const shown = sorted.filter((row, index) => index < this.limit || this.isSelected(row));
    const more = element("button.link.more", { onclick: () => this.showMore() }, "Show more");
    fill(
      this.node,
      tableFrame(
        this.columns.map((column, index) => this.heading(column, index)),
        shown.map((row) => tableRow(this.columns, row, this.isSelected(row))),
      ),
      shown.length < sorted.length &&
        caption(`${formatCount(shown.length)} of ${counted(sorted.length, this.noun)}. `, more),
    );
  }
}
