"""The public PyTorch traces against sums made here and against HolisticTraceAnalysis."""

import collections
import decimal
import gzip
import json
import math
import re

import kineto
import pytest
from podprof import merge, tool

SETS = {path.name: path for path in kineto.public_sets()}
pytestmark = pytest.mark.skipif(not SETS, reason="PODPROF_PYTORCH names no folder of traces")


@pytest.mark.parametrize("name", SETS)
def test_kernel_totals_equal_a_plain_sum(name):
    expected = collections.Counter()
    for path in SETS[name].glob("*.json.gz"):
        with gzip.open(path) as file:
            for event in json.load(file, parse_float=decimal.Decimal)["traceEvents"]:
                if event.get("cat", "").lower() == "kernel":
                    expected[event["name"]] += int(event["dur"] * 1000)
    found = collections.Counter()
    for row in tool("kernel_stats", SETS[name])["reports"]:
        found[row["name"]] += int(row["totalDurationNs"])
    assert found and found == +expected


def reference(name):
    """HTA's steps, and by rank its percentages of idle time, compute and overlap."""
    text = (SETS[name].parent / "HTA.txt").read_text().split(f"===== {name} ")[1]
    steps = json.loads(re.search(r"steps (\[.*\])", text)[1])
    temporal, overlap = (
        [row.split() for row in text.split(f"-- {part}\n")[1].split("\n--")[0].splitlines()[1:]]
        for part in ("temporal", "overlap")
    )
    return steps, [
        (float(times[5]), float(times[6]), float(hidden[1].replace("NaN", "0")))
        for times, hidden in zip(temporal, overlap, strict=True)
    ]


def as_hta_reads_it(folder, out):
    """Without the two differences that docs/compatibility.md lists."""
    for path in folder.glob("*.json.gz"):
        with gzip.open(path) as file:
            trace = json.load(file)
        for event in trace["traceEvents"]:
            if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
                start, end = math.ceil(event["ts"]), math.floor(event["ts"] + event["dur"])
                event |= {"ts": start, "dur": end - start}
                event["name"] = event["name"].replace("multimem_all_reduce", "other")
        (out / path.stem).write_text(json.dumps(trace))
    return out


@pytest.mark.parametrize("name", SETS)
def test_idle_compute_and_overlap_are_within_a_point_of_hta(name, tmp_path):
    steps, expected = reference(name)
    differs = name in ("rccl-ddp", "b200-inference")
    folder = as_hta_reads_it(SETS[name], tmp_path) if differs else SETS[name]
    # HTA drops the last step, unless that is the only one.
    options = (
        ["--option", f"steps={steps[0]}-{steps[-1]}"] if steps and name != "dlrm-8rank" else []
    )
    rows = tool("gpu_breakdown", folder, *options)["rows"]
    for row, percentages in zip(rows, expected, strict=True):
        found = [100 * row[key] for key in ("idleShare", "computeShare", "overlapShare")]
        assert found == pytest.approx(percentages, abs=1)


def test_all_eight_collectives_of_dlrm_pair_and_rank_7_is_last_in_five():
    rows = tool("collective_stats", SETS["dlrm-8rank"])["rows"]
    assert {row["cores"] for row in rows} == {8} and sum(row["calls"] for row in rows) == 8
    last = [row for row in rows if row["lastTrace"] == "worker7_step_12"]
    assert sum(row["calls"] * row["lastShare"] for row in last) == pytest.approx(5)


def test_a_slow_loader_of_2021_is_found(tmp_path):
    finding = merge(tmp_path, SETS["legacy-2021"])["verdict"]["findings"][0]
    assert finding["kind"] == "input_bound" and "DataLoader" in finding["cause"]


def test_a_sample_of_a_long_window_is_no_stall(tmp_path):
    verdict = merge(tmp_path, SETS["recsys-2of128"])["verdict"]
    assert verdict["budget"]["stalled"] == 0 and verdict["missing"] == ["ranks 2-127"]
