// The answer, first.

import { BUDGET_PARTS } from "../common/budget.js";
import { caption, element, facts, fill, joined, sectionLink } from "../common/dom.js";
import { counted, formatCount, formatShare, formatTime } from "../common/format.js";
import { sum } from "../common/numbers.js";
import { momentLink } from "../timeline/moments.js";
import { report } from "./data.js";
import {
  hostByName,
  hosts,
  meanCores,
  selectedHost,
  sparseCores,
  verdict,
  withNode,
} from "./model.js";
import { clockQuality } from "./receipt.js";

const FINDINGS_IN_VIEW = 4;

function headline() {
  const [top] = verdict.findings;
  if (!top && verdict.cannotTell)
    return ["doubt", "No verdict", "This capture cannot tell whether a host slows the job"];
  if (!top && verdict.missing.length)
    return ["doubt", "Partial", "Nothing stands out among the hosts compared"];
  const passing = verdict.observations.some((seen) => seen.costShare >= verdict.minEffect);
  if (!top && (verdict.doubts.length || passing))
    return ["doubt", "No finding", "No steady cause was found"];
  if (!top) return ["good", "Healthy", "No host slows the job"];

  const cost = `${formatShare(top.costShare)} of the step`;
  if (top.kind === "INPUT_BOUND") return ["bad", "Input-bound", `Waiting for input takes ${cost}`];
  if (top.kind === "COMMUNICATION_BOUND")
    return ["bad", "Communication-bound", `Collectives take ${cost}`];
  if (top.kind === "OVERHEAD") return ["bad", "Overhead", `Every host loses ${cost}`];
  if (top.kind === "SLOW_LINK") return ["bad", "Slow link", `A slow link costs ${cost}`];
  if (top.kind === "STALLED") return ["bad", "Stalled", "The job stopped stepping"];
  if (top.pattern !== "MOVING" && top.traces.length > 1)
    return ["bad", "Stragglers", `${counted(top.traces.length, "host")} cost ${cost}`];
  const device = top.devices.length === 1 ? `${top.devices[0]} of ` : "";
  const who =
    top.pattern === "MOVING"
      ? "A moving delay"
      : device + withNode(hosts[hostByName.get(top.traces[0])]);
  return ["bad", "Straggler", `${who} costs ${cost}`];
}

function describeEvidence({ kind, pattern, evidence }) {
  if (kind !== "STRAGGLER") return "";
  const waits = `waits ${formatTime(evidence.waitMs)} in collectives, its peers ${formatTime(evidence.peerWaitMs)}`;
  const parts = [
    pattern[0] + pattern.slice(1).toLowerCase(),
    evidence.peerWaitMs > 0 && waits,
    evidence.noiseMs > 0 && `noise ±${formatTime(evidence.noiseMs)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

function findingBlock(finding) {
  const compare = () => {
    selectedHost.set(hostByName.get(finding.traces[0]));
    document.getElementById("comparison").scrollIntoView();
  };
  const link = element("button.link", { onclick: compare }, "Compare with the median");
  return element(
    "div.finding",
    null,
    element("p", null, finding.text),
    caption(
      joined([
        describeEvidence(finding),
        momentLink(finding),
        finding.kind === "STRAGGLER" && link,
      ]),
    ),
  );
}

function foldedFindings(summary, findings) {
  return (
    findings.length > 0 &&
    element("details", null, element("summary.muted", null, summary), findings.map(findingBlock))
  );
}

function budgetBar() {
  const parts = BUDGET_PARTS.map(({ field, title, color }) => ({
    share: verdict.budget[field],
    title,
    paint: `background: var(${color})`,
  })).filter(({ share }) => share >= 0.005);
  const piece = ({ share, paint }) => element("div", { style: `flex: ${1e3 * share}; ${paint}` });
  const key = ({ share, title, paint }) =>
    element(
      "span",
      null,
      element("span.swatch", { style: paint }),
      `${title} ${formatShare(share)}`,
    );
  return (
    verdict.budget.unknown < 1 &&
    element(
      "div.budget",
      null,
      element("div.stack", null, parts.map(piece)),
      element("div.legend", null, parts.map(key)),
    )
  );
}

function verdictCaveats() {
  const notes = [report.errors, report.warnings];
  const problems = sum(notes.map(({ texts, leftOut }) => texts.length + leftOut));
  const named = verdict.missing.slice(0, FINDINGS_IN_VIEW).join(", ");
  const others = verdict.missing.length - FINDINGS_IN_VIEW;
  const caveats = [
    verdict.missing.length > 0 &&
      `This leaves out ${named}${others > 0 ? ` and ${formatCount(others)} more` : ""}. `,
    problems > 0 && `The capture has ${counted(problems, "warning")}. `,
  ];
  return (
    caveats.some(Boolean) &&
    element("p.doubt", null, caveats, sectionLink("receipt", "See the receipt"))
  );
}

export function showVerdict(section) {
  const [tone, label, title] = headline();
  const rest = verdict.findings.slice(FINDINGS_IN_VIEW);
  const healthy = `No host steadily costs ${formatShare(verdict.minEffect)} of the step or more.`;
  section.style.setProperty("--tone", `var(--${tone})`);
  fill(
    section,
    element(
      "div.eyebrow",
      null,
      element("strong", null, label),
      report.run && ` · run ${report.run}`,
    ),
    element("h1", null, title),
    verdict.findings.slice(0, FINDINGS_IN_VIEW).map(findingBlock),
    verdict.cannotTell &&
      element("p.finding", null, `Hosts were not compared: ${verdict.cannotTell}.`),
    !verdict.cannotTell && !verdict.findings.length && element("p.finding", null, healthy),
    foldedFindings(counted(rest.length, "more finding"), rest),
    foldedFindings(
      `${counted(verdict.observations.length, "observation")}, too small or too rare to be a finding`,
      verdict.observations,
    ),
    verdict.doubts.map((doubt) => element("p.doubt", null, doubt)),
    verdictCaveats(),
    budgetBar(),
    facts([
      ["Step time", verdict.steps && formatTime(verdict.stepTimeMs)],
      [verdict.stepsInferred ? "Steps (inferred)" : "Steps", formatCount(verdict.steps)],
      ["Hosts", formatCount(hosts.length)],
      ["Missing", report.absent.length && formatCount(report.absent.length)],
      ["Devices", report.hasDevices && formatCount(meanCores.length - sparseCores.size)],
      ["Hardware", report.deviceType],
      ["Clocks", clockQuality()],
    ]),
  );
}
