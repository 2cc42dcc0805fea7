// Building blocks. Names from traces only ever become text nodes and attribute values.

/**
 * Attributes named on... are listeners. Children that are false or null are skipped.
 * @returns {any}
 */
export function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export const caption = (...text) => element("p.caption", null, text);
export const tag = (text, tone) => element(`span.tag.${tone}`, null, text);
export const clipped = (text) => element("span.clip", { title: text }, text);
/** A name, and after it a detail in small type. */
export const labelled = (name, detail) =>
  element(
    "span.clip",
    { title: `${name}\n${detail}` },
    name,
    detail && detail !== name && element("small", null, ` ${detail}`),
  );
/** The parts that are there, with dots between them. */
export const joined = (parts) =>
  parts.filter(Boolean).map((part, index) => [index > 0 && " · ", part]);
export const swatch = (color) => element("span.swatch", { style: `background: var(${color})` });
export const percent = (share) => `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;

export function heading(title, explanation, ...controls) {
  const words = element(
    "div",
    null,
    element("h2", null, title),
    element("p.muted", null, explanation),
  );
  return element("div.heading", null, words, element("div.controls", null, controls));
}

/** `pairs` are [label, value]; those without a value are skipped. */
export function facts(pairs) {
  const fact = ([label, value]) =>
    value && element("div", null, element("dt", null, label), element("dd", null, value));
  return element("dl.facts", null, pairs.map(fact));
}

/** Buttons of which one is pressed. `selection` holds one of `choices`, which have a `title`. */
export function tabs(choices, selection) {
  return choices.map((choice) => {
    const button = element("button", { onclick: () => selection.set(choice) }, choice.title);
    selection.follow((chosen) => button.setAttribute("aria-pressed", chosen === choice));
    return button;
  });
}

/** A checkbox that shows and sets `selection`. */
export function toggle(id, label, selection) {
  const box = element("input", {
    id,
    type: "checkbox",
    onchange: () => selection.set(box.checked),
  });
  selection.follow((isOn) => (box.checked = isOn));
  return element("label.toggle", null, box, label);
}

export function meter(share, alarming) {
  const bar = element("div", { style: `width: ${percent(share)}` });
  return element(alarming ? "div.meter.bad" : "div.meter", null, bar);
}

/** It leaves the address as it is, since that holds the timeline's view. */
export function sectionLink(id, title) {
  const onclick = (event) => {
    event.preventDefault();
    document.getElementById(id).scrollIntoView();
  };
  return element("a.link", { href: `#${id}`, onclick }, title);
}
