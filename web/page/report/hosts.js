// Hosts as links, columns and the axis of a chart.

import { clipped, element, percent } from "../common/dom.js";
import { textColumn } from "../common/table.js";
import { hosts, selectedHost } from "./model.js";

export function hostLink(host) {
  const { name } = hosts[host];
  return element(
    "button.link.host.clip",
    { title: name, onclick: () => selectedHost.set(host) },
    name,
  );
}

export const hostColumn = (title, host) => ({
  ...textColumn(title, (row) => hosts[host(row)]?.name ?? ""),
  cell: (row) => host(row) in hosts && hostLink(host(row)),
});

/** What goes above and below a chart that has all hosts from left to right. */
export function hostMarker(host, share) {
  const name = hosts[host].name;
  const [side, distance, text] =
    share < 0.5 ? ["left", share, `▼ ${name}`] : ["right", 1 - share, `${name} ▼`];
  const style = `${side}: calc(${percent(distance)} - 5px); max-width: 50%`;
  return element("div.markers", null, element("span.clip", { style }, text));
}

export const hostAxis = () =>
  element("div.axis", null, clipped(hosts[0].name), clipped(hosts.at(-1).name));
