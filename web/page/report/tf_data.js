// The selected host's input pipelines, and every stage's cost across hosts.

import { caption, element, fill, heading, labelled, meter, tag } from "../common/dom.js";
import { counted, formatTime } from "../common/format.js";
import { largest } from "../common/numbers.js";
import { numberColumn, plainTable, SortableTable } from "../common/table.js";
import { report } from "./data.js";
import { hosts, PER_STEP, selectedHost, tables } from "./model.js";
import { leftOutCaption, spreadColumns } from "./ops.js";

const OPEN_PIPELINES = 2;

function stageName(stage) {
  return element(
    "span.branch",
    { style: `--depth: ${Math.max(stage.depth - 1, 0)}` },
    stage.depth > 0 && element("span.sign", null, "└"),
    labelled(stage.name, stage.iterators > 1 ? counted(stage.iterators, "iterator") : ""),
    stage.bottleneck && tag("bottleneck", report.tfData.inputBound ? "bad" : "muted"),
    !stage.blocking && tag("not waited for", "muted"),
  );
}

function pipelineTree(pipeline, position) {
  const scale = largest(pipeline.stages.map((stage) => stage.selfMs));
  const columns = [
    { title: "Stage", style: "wide", cell: stageName },
    {
      title: "",
      cell: (stage) => meter(stage.selfMs / scale, stage.bottleneck && report.tfData.inputBound),
    },
    numberColumn("Self time in the slowest call", (stage) => stage.selfMs, formatTime),
  ];
  const calls = ` · ${counted(pipeline.calls, "call")}, mean ${formatTime(pipeline.meanMs)}, slowest ${formatTime(pipeline.maxMs)}`;
  return element(
    "details.pipeline",
    { open: position < OPEN_PIPELINES ? "" : null },
    element(
      "summary",
      null,
      element("strong", null, `Pipeline ${pipeline.name} on ${hosts[pipeline.host].name}`),
      element("span.muted", null, calls),
    ),
    plainTable(columns, pipeline.stages),
    report.tfData.inputBound && pipeline.advice && element("p", null, pipeline.advice),
  );
}

export function showTfData(section) {
  if (!report.tfData) return;
  const { summary, pipelines, leftOut } = report.tfData;
  const trees = element("div");
  const waits = new SortableTable({
    noun: "stage",
    sortBy: hosts.length > 1 ? 3 : 1,
    firstRows: 5,
  });
  fill(
    section,
    heading("tf.data", summary),
    trees,
    leftOut > 0 &&
      caption(
        `This page leaves out ${counted(leftOut, "pipeline")}; `,
        "tf_data_bottleneck_analysis.json has them all.",
      ),
    tables.stages.rows.length > 0 && [
      element("h3", null, `Time spent waiting for each stage, ${PER_STEP}`),
      waits.node,
      leftOutCaption(tables.stages),
    ],
  );
  selectedHost.follow((host) => {
    const own = pipelines.filter((pipeline) => pipeline.host === host);
    const substitute = element(
      "p.muted",
      null,
      `This page has no pipeline of ${hosts[host].name}. The pod's slowest:`,
    );
    fill(
      trees,
      own.length ? own.map(pipelineTree) : [substitute, pipelines.slice(0, 1).map(pipelineTree)],
    );
    waits.show(spreadColumns(tables.stages), tables.stages.rows);
  });
}
