// The entry of the list of runs and jobs in `podprof view`.

import { element, fill } from "./common/dom.js";
import { ask, problemNote, progressNote } from "./common/server.js";
import { showDiff } from "./view/diff.js";
import { showJobs } from "./view/jobs.js";
import { runList, showRunList } from "./view/run_list.js";

const POLL_MS = 2000;

const [pollStatus, jobsNode] = [element("div"), element("div")];
const runsSection = element("section", { id: "runs", hidden: "" });
const diffSection = element("section", { id: "diff" });

async function poll() {
  try {
    const [runs, { jobs }] = await Promise.all([ask("runs"), ask("jobs")]);
    if (JSON.stringify(runs) !== JSON.stringify(runList.value)) runList.set(runs);
    showJobs(jobsNode, jobs);
    runsSection.hidden = false;
    fill(pollStatus);
  } catch (error) {
    fill(pollStatus, problemNote(error));
  }
  setTimeout(poll, POLL_MS);
}

fill(
  document.querySelector("main"),
  fill(pollStatus, progressNote("Looking for runs…")),
  runsSection,
  diffSection,
  jobsNode,
);
runList.follow(({ path }) => fill(document.getElementById("path"), path));
showRunList(runsSection);
showDiff(diffSection);
poll();
