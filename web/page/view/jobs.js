// Each job's step time over its life, and its incidents with their stacks.

import { chart } from "../common/chart.js";
import { caption, clipped, element, fill, heading, joined, tag } from "../common/dom.js";
import { counted, formatCount, formatDate, formatTime } from "../common/format.js";
import { firstIndex, largest } from "../common/numbers.js";
import { Pen } from "../common/pen.js";
import { runLink, runList } from "./run_list.js";

const HISTORY_PX = 130;
const INCIDENTS_IN_VIEW = 20;

/** The incidents that the reader has unfolded, which stay so when the job is drawn again. */
const unfoldedIncidents = new Set();

const unixMs = (ns) => Number(ns) / 1e6;

const drawnFrom = new WeakMap();

/** What has not changed is not drawn again, so that it keeps the focus and any selected text. */
function refill(node, data, makeChildren) {
  if (drawnFrom.get(node) === JSON.stringify(data)) return;
  drawnFrom.set(node, JSON.stringify(data));
  fill(node, makeChildren());
}

function paintHistory(pen, points, incidents, highestMs) {
  const y = (ms) => pen.height - 1 - ((pen.height - 24) * ms) / highestMs;
  for (const { sinceNs, clearedNs, kind } of incidents) {
    const left = pen.x(unixMs(sinceNs));
    const right = kind === "DEATH" ? left : pen.x(unixMs(clearedNs) || pen.end);
    pen.box("--incident", left, 0, right - left, pen.height);
    pen.box("--bad", left - 1, 0, 2, pen.height);
    pen.flag("--bad", kind.toLowerCase(), left, 0);
  }
  pen.box("--line", 0, y(0), pen.width, 1);
  pen.box("--line", 0, y(highestMs), pen.width, 1);
  pen.text("--muted", formatTime(highestMs), 0, y(highestMs) - 8);
  const path = new Path2D();
  points.forEach((point, index) => {
    if (point.start !== points[index - 1]?.end)
      path.moveTo(pen.x(point.start), y(point.stepTimeMs));
    path.lineTo(pen.x(point.start), y(point.stepTimeMs));
    path.lineTo(pen.x(point.end), y(point.stepTimeMs));
  });
  pen.stroke("--accent", path);
}

/** A point lasts until the next, unless the job fell silent between them. */
function historyPoints(stored) {
  return stored.map((point, index) => {
    const [start, next] = [unixMs(point.startNs), unixMs(stored[index + 1]?.startNs)];
    const length = Number(point.steps) * point.stepTimeMs;
    return { ...point, start, end: next - start < 3 * length ? next : start + length };
  });
}

function historyChart(points, incidents) {
  const start = points[0].start;
  const last = largest([points.at(-1).end, ...incidents.map((each) => unixMs(each.noticedNs))]);
  const end = Math.max(last + (last - start) / 100, start + 1);
  const highestMs = largest(points.map((point) => point.stepTimeMs));
  const describe = (x) => {
    const after = firstIndex(
      points.length,
      (index) => points[index].start > start + x * (end - start),
    );
    const point = points[Math.max(after - 1, 0)];
    return `${formatDate(point.start)}\n${counted(Number(point.steps), "step")} of ${formatTime(point.stepTimeMs)}, the longest ${formatTime(point.longestMs)}`;
  };
  const paint = ({ canvas }) =>
    paintHistory(new Pen(canvas, [start, end]), points, incidents, highestMs);
  return [
    chart({ label: "Step time and incidents", height: HISTORY_PX, paint, describe, choose() {} }),
    element("div.axis", null, clipped(formatDate(start)), clipped(formatDate(end))),
  ];
}

/** @param {Schema.StackGroup} group */
function stackGroup(group) {
  const others = group.count - group.traces.length;
  const names = group.traces.join(", ") + (others > 0 ? ` and ${formatCount(others)} more` : "");
  const place = group.where && `${group.isWaiting ? "waiting at" : "at"} ${group.where}`;
  return element(
    "div.stack-group",
    null,
    element(
      "p",
      null,
      joined([element("strong", null, counted(group.count, "rank")), place, names]),
    ),
    [group.problem, group.helper].map((note) => note && element("p.doubt", null, note)),
    group.frames.length > 0 && element("pre", null, group.frames.join("\n")),
  );
}

/** @param {Schema.Incident} incident */
function incidentBlock(incident) {
  const key = `${incident.job} ${incident.noticedNs}`;
  const run =
    incident.run && runList.value.runs.find(({ name }) => name.split("/").at(-1) === incident.run);
  const lasted = unixMs(incident.clearedNs) - unixMs(incident.sinceNs);
  const ontoggle = ({ target }) => unfoldedIncidents[target.open ? "add" : "delete"](key);
  return element(
    "div.incident",
    null,
    element("p", null, tag(incident.kind.toLowerCase(), "bad"), incident.text),
    caption(
      joined([
        formatDate(unixMs(incident.sinceNs)),
        lasted > 0 && `lasted ${formatTime(lasted)}`,
        run && runLink(run, "Open its capture"),
      ]),
    ),
    incident.stacks.length > 0 &&
      element(
        "details",
        { open: unfoldedIncidents.has(key) ? "" : null, ontoggle },
        element("summary.muted", null, counted(incident.stacks.length, "stack")),
        incident.stacks.map(stackGroup),
      ),
  );
}

function incidentList(incidents) {
  const newest = incidents.slice(-INCIDENTS_IN_VIEW).reverse();
  const older = incidents.length - newest.length;
  return [
    newest.map(incidentBlock),
    older > 0 && caption(`podprof incidents lists the ${formatCount(older)} older ones.`),
  ];
}

/** @param {Schema.JobList.Job} job */
function updateJob(section, job) {
  const [top, bottom] = section.children;
  const [points, incidents] = [job.history?.points ?? [], job.incidents?.incidents ?? []];
  refill(top, job, () => [
    heading(`Job ${job.name}`, `Its step time, and ${counted(incidents.length, "incident")}.`),
    job.problem && element("p.doubt", null, job.problem),
    points.length > 0 && historyChart(historyPoints(points), incidents),
  ]);
  refill(bottom, [incidents, runList.value.runs.length], () => incidentList(incidents));
}

/** The job that began last comes first. */
export function showJobs(node, jobs) {
  const startMs = (job) => unixMs(job.history?.points[0]?.startNs ?? 0);
  jobs.sort((a, b) => startMs(b) - startMs(a));
  const section = () => element("section.job", null, element("div"), element("div"));
  refill(
    node,
    jobs.map((job) => job.name),
    () => jobs.map(section),
  );
  for (const [index, job] of jobs.entries()) updateJob(node.children[index], job);
}
