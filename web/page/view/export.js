// Downloading chosen hosts and steps for Perfetto.

import { element, fill } from "../common/dom.js";
import { currentRun, request, withProgress } from "../common/server.js";
import { hosts, selectedHost } from "../report/model.js";
import { podTimeline } from "../timeline/pod.js";
import { shownRange } from "../timeline/time_range.js";
import { openedLane, peerOf } from "./events.js";

export const exportForm = element("form.export", { hidden: "" });

/** Like "102-105", or "" where steps have no numbers or none is in view. */
function shownSteps() {
  const bounds = podTimeline.stepBoundsMs;
  const numbers = (podTimeline.stepNumbers ?? []).filter(
    (_, step) => bounds[step + 1] > shownRange.value[0] && bounds[step] < shownRange.value[1],
  );
  return numbers.length ? `${numbers[0]}-${numbers.at(-1)}` : "";
}

async function downloadTimeline(choice) {
  const file = await (await request("export", { run: currentRun, ...choice })).blob();
  const href = URL.createObjectURL(file);
  element("a", { href, download: "podprof-timeline.json" }).click();
  URL.revokeObjectURL(href);
}

function fillExportForm() {
  const host = openedLane.value?.host ?? selectedHost.value;
  const names = [host, peerOf(host)].flatMap((each) => hosts[each]?.name ?? []);
  const field = (label, name, value) =>
    element("label", null, `${label} `, element("input", { name, value, placeholder: "all" }));
  const status = element("div");
  exportForm.onsubmit = (event) => {
    event.preventDefault();
    const choice = Object.fromEntries(new FormData(exportForm));
    withProgress(status, "Exporting…", downloadTimeline(choice));
  };
  fill(
    exportForm,
    element(
      "div.controls",
      null,
      field("Hosts", "hosts", names.join()),
      field("Steps", "steps", shownSteps()),
      element("button", null, "Download"),
      element("span.muted", null, "Open the file in ui.perfetto.dev."),
    ),
    status,
  );
}

export function exportButton() {
  const onclick = () => {
    exportForm.hidden = !exportForm.hidden;
    button.setAttribute("aria-expanded", !exportForm.hidden);
    fillExportForm();
    exportForm.querySelector("input").focus();
  };
  const button = element(
    "button",
    { id: "export", "aria-expanded": false, onclick },
    "For Perfetto…",
  );
  return button;
}
