// The table of runs, of which two can be chosen to compare.

import { caption, element, fill, heading, joined, tag } from "../common/dom.js";
import { formatCount, formatDate, formatTime } from "../common/format.js";
import { Selection } from "../common/selection.js";
import { pageQuery, serverAddress } from "../common/server.js";
import { numberColumn, SortableTable, textColumn } from "../common/table.js";

export const runList = new Selection({ path: "", runs: [], isCut: false });
/** The ids of at most two runs: the baseline, and the one to compare with it. */
export const comparedRuns = new Selection(pageQuery.getAll("compare").slice(0, 2));

export const runLink = (run, text = run.name) =>
  element("a.link", { href: serverAddress("run", { run: run.id }), title: run.name }, text);

function compareBox(run) {
  const others = () => comparedRuns.value.filter((id) => id !== run.id);
  const onchange = () =>
    comparedRuns.set(box.checked ? [...others().slice(0, 1), run.id] : others());
  const place = comparedRuns.value.indexOf(run.id);
  const box = element("input", {
    type: "checkbox",
    "aria-label": `Compare ${run.name}`,
    "data-run": run.id,
    checked: place >= 0 ? "" : null,
    onchange,
  });
  return element("label.toggle", null, box, "AB"[place]);
}

/** @param {Schema.RunCatalog.Run} run */
function verdictCell(run) {
  const words = { bad: "finding", doubt: "in doubt", good: "healthy" };
  return [
    run.tone && tag(words[run.tone], run.tone),
    run.verdict || element("span.muted", null, "Open it to merge its traces."),
    run.problem && element("div.doubt", null, run.problem),
  ];
}

/** Below a log directory, the folders that all runs share say nothing. */
const shortRunName = ({ name }) => name.replace(/(^|\/)plugins\/profile\//, "$1");

const RUN_COLUMNS = [
  { title: "Compare", cell: compareBox },
  {
    ...textColumn("Run", shortRunName),
    cell: (run) => [
      element("span.clip.run", null, runLink(run, shortRunName(run))),
      element(
        "small",
        null,
        joined([
          run.job,
          run.state.toLowerCase(),
          run.folders > 1 && `${run.folders} folders as one`,
        ]),
      ),
    ],
  },
  { title: "Verdict", style: "wide prose", cell: verdictCell },
  numberColumn("Traces", (run) => run.traces, formatCount),
  numberColumn("Step", (run) => run.stepTimeMs || NaN, formatTime),
  numberColumn("Started", (run) => run.startUnixMs, formatDate),
];

export function showRunList(section) {
  const table = new SortableTable({ noun: "run", sortBy: RUN_COLUMNS.length - 1, firstRows: 25 });
  const body = element("div");
  const draw = () => {
    const { runs, isCut } = runList.value;
    const focused = section.querySelector(":focus")?.dataset.run;
    fill(
      body,
      runs.length
        ? table.show(RUN_COLUMNS, runs)
        : element("p.muted", null, "There is no run yet."),
      isCut && caption("There are more folders than were searched. View a folder further down."),
    );
    if (focused) section.querySelector(`[data-run="${CSS.escape(focused)}"]`)?.focus();
  };
  fill(section, heading("Runs", "New ones appear by themselves. Tick two to compare them."), body);
  runList.follow(draw);
  comparedRuns.follow(draw);
}
