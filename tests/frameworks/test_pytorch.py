"""An unmodified torchrun job behind one worker."""

import json

import pytest
from jobs import TorchJob
from pod import Pod, statuses


@pytest.mark.parametrize(
    "ranks, arguments, cause_kind",
    [
        (2, ["--layout=ddp", "--fault=untraced"], "untraced"),
        (2, ["--layout=fsdp", "--fault=loader"], "input"),
        (4, ["--layout=pipeline", "--fault=checkpoint", "--slow-ms=120"], "annotation"),
    ],
    ids=["ddp", "fsdp", "pipeline"],
)
def test_the_slow_rank_is_named(tmp_path, ranks, arguments, cause_kind):
    options = ["--slow-ranks=1", "--slow-ms=60", *arguments]
    with Pod(tmp_path) as pod:
        pod.start_collector()
        pod.start_worker("node", "kineto")
        with TorchJob(tmp_path, ranks, *options) as job:
            receipt = pod.capture("--expect", 1, duration="2s")
            job.wait_for_steps()
    assert statuses(receipt) == {f"node_rank{rank}": "stored" for rank in range(ranks)}
    verdict = json.loads((pod.run_dir(receipt["run"]) / "podprof/verdict.json").read_text())
    found = [f for f in verdict["findings"] if f["kind"] == "straggler"]
    assert [(f["traces"], f["cause_kind"]) for f in found] == [(["node_rank1"], cause_kind)], (
        verdict
    )
