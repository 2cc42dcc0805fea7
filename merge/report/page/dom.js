"use strict";
// Building blocks. Names from traces only ever become text nodes and attribute values.

/** Attributes named on... are listeners. Children that are false or null are skipped. */
function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const caption = (...text) => element("p.caption", null, text);
const tag = (text, tone) => element(`span.tag.${tone}`, null, text);
const clipped = (text) => element("span.clip", { title: text }, text);
/** A name, and after it a detail in small type. */
const labelled = (name, detail) =>
  element(
    "span.clip",
    { title: `${name}\n${detail}` },
    name,
    detail && detail !== name && element("small", null, ` ${detail}`),
  );
const percent = (share) => `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;

function heading(title, explanation, ...controls) {
  const words = element(
    "div",
    null,
    element("h2", null, title),
    element("p.muted", null, explanation),
  );
  return element("div.heading", null, words, element("div.controls", null, controls));
}

/** `pairs` are [label, value]; those without a value are skipped. */
function facts(pairs) {
  const fact = ([label, value]) =>
    value && element("div", null, element("dt", null, label), element("dd", null, value));
  return element("dl.facts", null, pairs.map(fact));
}

function hostLink(host) {
  const { name } = hosts[host];
  return element(
    "button.link.host.clip",
    { title: name, onclick: () => selectedHost.set(host) },
    name,
  );
}

/** Buttons of which one is pressed. `selection` holds one of `choices`, which have a `title`. */
function tabs(choices, selection) {
  return choices.map((choice) => {
    const button = element("button", { onclick: () => selection.set(choice) }, choice.title);
    selection.follow((chosen) => button.setAttribute("aria-pressed", chosen === choice));
    return button;
  });
}

function meter(share, alarming) {
  const bar = element("div", { style: `width: ${percent(share)}` });
  return element(alarming ? "div.meter.bad" : "div.meter", null, bar);
}

const themeColor = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const partVariable = (part) => `--part-${report.viewer.partIds[part]}`;
const partSwatch = (part) =>
  element("span.swatch", { style: `background: var(${partVariable(part)})` });
const partName = (part) =>
  report.viewer.parts[part].replace("Device collective communication", "Collectives");

const describeParts = (times) =>
  partOrder.map((part) => `${partName(part)}: ${formatTime(times[part])}`).join("\n");

/** One step's parts side by side, where the full width stands for `scale`. */
function stackedBar(times, scale) {
  const piece = (part) =>
    element("div", {
      style: `flex: ${1e6 * (times[part] / scale || 0)}; background: var(${partVariable(part)})`,
    });
  const attributes = {
    style: `width: ${percent(sum(times) / scale)}`,
    title: describeParts(times),
  };
  return element("div.stack", attributes, partOrder.map(piece));
}

function showTooltip(event, text) {
  const tooltip = fill(document.getElementById("tooltip"), text);
  const gap = 14;
  tooltip.hidden = false;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.min(event.clientX + gap, innerWidth - tooltip.offsetWidth - gap)}px`;
  tooltip.style.top = `${Math.min(event.clientY + gap, innerHeight - tooltip.offsetHeight - gap)}px`;
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

/**
 * A canvas as wide as its parent, with a repaint() method. paint(context, width, height) works in
 * device pixels; describe(x, y) and choose(x, y) get the pointer's place as shares of the size.
 */
function chart({ label, height, paint, describe, choose }) {
  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return shares.map((share) => Math.min(Math.max(share, 0), 1 - 1e-9));
  };
  const canvas = element("canvas", {
    role: "img",
    "aria-label": label,
    style: `height: ${height}px`,
    onmousemove: (event) => showTooltip(event, describe(...place(event))),
    onmouseleave: hideTooltip,
    onclick: (event) => {
      hideTooltip();
      choose(...place(event));
    },
  });
  canvas.repaint = () => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    paint(canvas.getContext("2d"), canvas.width, canvas.height);
  };
  new ResizeObserver(canvas.repaint).observe(canvas);
  return canvas;
}

/**
 * Cuts `count` items into at most `limit` runs of neighbours, and gives each run's item with the
 * highest score. An outlier so survives on a chart that has fewer pixels than items.
 */
function standouts(count, limit, score) {
  const runs = Math.max(Math.min(count, Math.floor(limit)), 1);
  return range(runs).map((run) => {
    let best = Math.floor((run * count) / runs);
    for (let item = best + 1; item < Math.floor(((run + 1) * count) / runs); item++) {
      if (score(item) > score(best) || Number.isNaN(score(best))) best = item;
    }
    return best;
  });
}

/** The start and size in whole pixels of one of `count` equal slots, with a gap if there is room. */
function slot(index, count, length) {
  const start = Math.round((index * length) / count);
  const gap = length / count >= 8 * devicePixelRatio ? Math.round(devicePixelRatio) : 0;
  return [start, Math.round(((index + 1) * length) / count) - start - gap];
}

/** What goes above and below a chart that has all hosts from left to right. */
function hostMarker(host, share) {
  const name = hosts[host].name;
  const [side, distance, text] =
    share < 0.5 ? ["left", share, `▼ ${name}`] : ["right", 1 - share, `${name} ▼`];
  const style = `${side}: calc(${percent(distance)} - 5px); max-width: 50%`;
  return element("div.markers", null, element("span.clip", { style }, text));
}

const hostAxis = () =>
  element("div.axis", null, clipped(hosts[0].name), clipped(hosts.at(-1).name));
