// The report's data: inside report.html, or from the server of `podprof view`.

import { ask, currentRun, withProgress } from "../common/server.js";

async function fetchReport() {
  const main = document.querySelector("main");
  const data = await withProgress(main, "Reading the run…", ask("report", { run: currentRun }));
  if (!data) throw new Error(main.textContent);
  return data;
}

const embeddedData = document.getElementById("data");
/** @type {Schema.Report} */
export const report = embeddedData ? JSON.parse(embeddedData.textContent) : await fetchReport();
