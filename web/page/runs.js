// The entry of the list of runs and jobs in `podprof view`.

import { element, fill } from "./common/dom.js";
import { ask, problemNote, progressNote } from "./common/server.js";
import { showDiff } from "./view/diff.js";
import { runList, showRunList } from "./view/run_list.js";

const POLL_MS = 2000;

const [pollStatus, jobsNode] = [element("div"), element("div")];
const runsSection = element("section", { id: "runs", hidden: "" });
const diffSection = element("section", { id: "diff" });
const lastAnswers = { runs: "", jobs: "" };

/** What has not changed is not drawn again, so that it keeps the focus and any selected text. */
function isNews(route, answer) {
  const before = lastAnswers[route];
  lastAnswers[route] = JSON.stringify(answer);
  return lastAnswers[route] !== before;
}

async function poll() {
  try {
    const runs = await ask("runs");
    const hasNewRuns = isNews("runs", runs);
    if (hasNewRuns) runList.set(runs);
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
