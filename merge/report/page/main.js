"use strict";
// Fills the sections. One that has nothing to show stays empty, and is removed.

const SECTIONS = {
  verdict: showVerdict,
  "heat-map": showHeatMap,
  comparison: showComparison,
  viewer: showViewer,
  "tf-data": showTfData,
  ops: showOps,
  programs: showPrograms,
  receipt: showReceipt,
};

for (const [id, show] of Object.entries(SECTIONS)) {
  const section = document.getElementById(id);
  show(section);
  if (section.hasChildNodes())
    document.querySelector("nav").append(element("a", { href: `#${id}` }, section.dataset.title));
  else section.remove();
}

const hostSelect = fill(
  document.getElementById("host"),
  hosts.map(({ name }, host) => element("option", { value: host }, name)),
);
hostSelect.addEventListener("change", () => selectedHost.set(Number(hostSelect.value)));
selectedHost.follow((host) => (hostSelect.value = host));

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const canvas of document.querySelectorAll("canvas")) canvas.repaint();
});

if (report.run) document.title = `${report.run} · podprof report`;
fill(document.querySelector("footer"), `podprof ${report.version}`);
