// Fills the page. A section that has nothing to show stays empty, and is removed.

import { element, fill, sectionLink } from "../common/dom.js";
import { showComparison } from "./comparison.js";
import { report } from "./data.js";
import { showHeatMap } from "./heat_map.js";
import { hosts, selectedHost } from "./model.js";
import { showOps } from "./ops.js";
import { showPrograms } from "./programs.js";
import { showReceipt } from "./receipt.js";
import { showTfData } from "./tf_data.js";
import { showVerdict } from "./verdict.js";
import { showViewer } from "./viewer.js";

/** `showOwnTimeline` is the page's own way to fill the timeline's section. */
export function showSections(showOwnTimeline) {
  const sections = [
    ["verdict", "Verdict", showVerdict],
    ["timeline", "Timeline", showOwnTimeline],
    ["heat-map", "Heat map", showHeatMap],
    ["comparison", "Host", showComparison],
    ["viewer", "Pod viewer", showViewer],
    ["tf-data", "tf.data", showTfData],
    ["ops", "Ops", showOps],
    ["programs", "Op profile", showPrograms],
    ["receipt", "Capture", showReceipt],
  ];
  for (const [id, title, show] of sections) {
    const section = document.querySelector("main").appendChild(element("section", { id }));
    show(section);
    if (section.hasChildNodes()) document.querySelector("nav").append(sectionLink(id, title));
    else section.remove();
  }

  const hostSelect = fill(
    document.getElementById("host"),
    hosts.map(({ name }, host) => element("option", { value: host }, name)),
  );
  hostSelect.addEventListener("change", () => selectedHost.set(Number(hostSelect.value)));
  selectedHost.follow((host) => (hostSelect.value = host));

  if (report.run) document.title = `${report.run} · ${document.title}`;
  fill(document.querySelector("footer"), `podprof ${report.version}`);
}
