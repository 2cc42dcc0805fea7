"""report.html, used as a reader would use it."""

import json

import podprof
import pytest
from pages import HOLE, HOSTILE, cloned, merged, photograph, rows
from podprof import RECORDED
from synthetic import US, Pod, Slow
from xspace import Space

EXTRA_US = 3000


def sort_by(page, where, heading):
    page.click(f"{where} th:nth-child({page.texts(f'{where} th').index(heading) + 1}) button")


@pytest.fixture(scope="module")
def gpu_report(tmp_path_factory):
    """GPU 1 of node02 is late in steps 103, 107, 111, ..."""
    directory = tmp_path_factory.mktemp("gpu")
    slow = [Slow(host=2, device=1, extra_us=EXTRA_US, pattern="intermittent")]
    pod = Pod("jax-gpu", hosts=4, steps=16, ops=21, op_us=200, slow=slow, clock_offset_us={1: 300})
    return merged(directory, pod.write_run(directory / "run"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_recorded_job_opens_with_its_verdict_and_marks_the_slow_stage(page, tmp_path, scheme):
    report = merged(tmp_path, RECORDED / "tf219-4rank-tfdata-slow2")
    page.open(report, scheme)
    finding = json.loads((report.parent / "verdict.json").read_text())["findings"][0]
    assert page.text("section:first-of-type h1").startswith("rank2 costs")
    assert page.text(".finding p") == finding["text"]
    assert page.value("#host") == "rank2"
    stages = [row["Stage"] for row in rows(page, ".pipeline")]
    assert [stage for stage in stages if "bottleneck" in stage] == ["└Mapbottleneck"]
    assert sum("FromTensor" in stage for stage in stages) == 1
    assert "num_parallel_calls" in page.text(".pipeline p")
    ground = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(ground) < 128) == (scheme == "dark")
    photograph(page, report, "4-hosts")


def test_step_selector(page, gpu_report):
    page.open(gpu_report)

    def waits():
        return {(row["Host"], row["Core"]): row["In collectives"] for row in rows(page, "#viewer")}

    page.choose("#step", "Step 102")
    assert set(waits().values()) == {"400 µs"}
    page.click("#step-forward")
    assert page.value("#step") == "Step 103"
    late = waits()
    assert late.pop(("node02", "GPU:1")) == "400 µs"
    assert list(late.values()) == ["3.40 ms"] * 7
    page.choose("#step", "Mean of all steps")
    assert waits()["node00", "GPU:0"] == "1.15 ms"


def test_heat_map_shows_and_selects_the_late_cell(page, gpu_report):
    page.open(gpu_report)

    canvas = "document.querySelector('#heat-map canvas')"
    page.evaluate(f"{canvas}.repaint()")
    blues = page.evaluate(
        f"(({{ width, height }}) => [...{canvas}.getContext('2d')"
        f".getImageData(0, height * 2.5 / 4, width, 1).data])({canvas})"
    )[2::4]
    hot = [100 + step for step in range(1, 16) if blues[int(len(blues) * (step + 0.5) / 16)] < 128]
    assert hot == [103, 107, 111, 115]
    page.click("#heat-map canvas", x=7.5 / 16, y=1.5 / 4)
    assert (page.value("#host"), page.value("#step")) == ("node01", "Step 107")


def test_selecting_a_host_compares_it_with_the_median(page, gpu_report):
    page.open(gpu_report)

    def differences():
        return {row["Part"]: row["Difference"] for row in rows(page, ".parts")}

    page.choose("#host", "node02")
    assert "GPU:1" in page.text(".parts h3")
    assert (differences()["Device compute"], differences()["Collectives"]) == ("+750 µs", "−750 µs")
    assert rows(page, ".excess")[0]["Difference"] == "+375 µs"
    page.click("#receipt tbody tr:first-child button")
    assert page.text("#comparison h2") == "node00 against the median"
    assert set(differences().values()) == {"0 ms"}


def test_tables_sort_filter_and_grow(page, gpu_report):
    page.open(gpu_report)
    assert rows(page, "#ops")[0]["Name"].startswith("all-reduce")
    sort_by(page, "#ops", "Median")
    assert [row["Median"] for row in rows(page, "#ops")[:3]] == ["50.0 µs", "100 µs", "110 µs"]
    page.click("#ops .controls button:nth-child(2)")
    sort_by(page, "#ops", "Most")
    slowed = rows(page, "#ops")[1]
    assert (slowed["Median"], slowed["Most"], slowed["Most on"]) == ("110 µs", "485 µs", "node02")
    assert "12 of 23 kernels" in page.text("#ops")
    page.click("#ops .more")
    assert len(rows(page, "#ops")) == 23
    page.type("#filter", "NCCL")
    assert len(rows(page, "#ops")) == 1


def test_receipt_gives_clock_quality(page, gpu_report):
    page.open(gpu_report)
    trace = rows(page, "#receipt")[1]
    assert (trace["Clock"], trace["Offset"], trace["Bound"]) == ("measured", "+300 µs", "±20.0 µs")


def test_op_profile_and_memory_peaks(page, tmp_path):
    trace = RECORDED / "jax-3rank-healthy"
    page.open(merged(tmp_path, trace))
    program = podprof.tool("op_profile", trace)["byProgramExcludeIdle"]["children"][0]
    assert program["name"] in page.text(".op-tree tbody tr")
    assert rows(page, ".modules")[0]["Peak"].endswith("iB")
    unfolded = len(rows(page, ".op-tree"))
    page.click(".op-tree button")
    assert len(rows(page, ".op-tree")) < unfolded


def test_names_stay_text(page, tmp_path):
    pod = Pod("tf-cpu", hosts=3, slow=[Slow(host=1, extra_us=EXTRA_US)])
    run = pod.write_run(tmp_path / "run")
    space = pod.space(1)
    line = space.plane("/host:CPU").line(99)
    line.add(f"Iterator::{HOSTILE}", 500 * US, 900 * US)
    line.add(f"<!--<script>{HOSTILE}", 1000 * US, 9000 * US)
    (run / "node01.xplane.pb").unlink()
    space.write(run / "<b>one<img src=x>.xplane.pb")
    manifest = json.loads((run / "podprof/manifest.json").read_text())
    manifest["run"] = manifest["job"] = HOSTILE
    manifest["traces"][1] |= {"name": "<b>one<img src=x>", "node": HOSTILE}
    manifest["traces"].append({"name": HOSTILE, "status": "missing"})
    manifest["traces"].append({"name": "node09", "status": "missing", "cause": HOSTILE})
    (run / "podprof/manifest.json").write_text(json.dumps(manifest))

    page.open(merged(tmp_path, run, code=3))
    assert page.text("h1").startswith(f"<b>one<img src=x> (on {HOSTILE}) costs")
    assert HOSTILE in page.text("#verdict p.doubt")
    causes = {row["Name"]: row["Cause"] for row in rows(page, ".absent")}
    assert causes.keys() == {HOSTILE, "node09"} and HOSTILE in causes["node09"]
    page.type("#filter", HOSTILE)
    assert HOSTILE in rows(page, "#ops")[0]["Name"]
    page.click("#ops .controls button:nth-child(2)")
    assert f"<!--<script>{HOSTILE}" in page.text("#ops tbody")
    assert page.texts("b, img") == []


@pytest.mark.parametrize(
    "source, title",
    [
        ("jax-3rank-healthy", "Waiting for input takes"),
        ("jax-3rank-async-slow1", "rank1 costs"),
        ("single/tf219-keras3-slow-map.xplane.pb", "Waiting for input takes"),
        ("single/jax-no-annotation.xplane.pb", "Every host loses"),
    ],
)
def test_other_jobs_leave_no_holes(page, tmp_path, source, title):
    page.open(merged(tmp_path, RECORDED / source))
    assert page.text("h1").startswith(title)
    assert not HOLE.search(page.text("main"))


@pytest.mark.parametrize(
    "pod, title",
    [
        (Pod(hosts=3), "No host slows the job"),
        (Pod(hosts=1, devices=1), "This capture cannot tell"),
        (
            Pod("jax-gpu", hosts=6, subgroup=4, slow=[Slow(2, 2000, where="subgroup")]),
            "A slow link",
        ),
    ],
)
def test_the_headline_and_the_budget(page, tmp_path, pod, title):
    page.open(merged(tmp_path, pod.write_run(tmp_path / "run")))
    assert page.text("h1").startswith(title)
    assert page.texts(".budget .legend > span")[0].startswith("Compute ")
    assert not HOLE.search(page.text("main"))


def test_traces_without_steps(page, tmp_path):
    for host in (1, 2):
        space = Space()
        space.plane("/host:CPU").line(1).add("once:MatMul", 0, host * 1000 * US)
        space.write(tmp_path / f"node{host}.xplane.pb")
    page.open(merged(tmp_path, tmp_path))
    assert page.texts("nav a") == ["Verdict", "Timeline", "Host", "Ops", "Capture"]
    assert "in the window" in page.text("#ops") and rows(page, "#ops")[0]["Most"] == "2.00 ms"
    assert not HOLE.search(page.text("main"))


def test_1024_hosts(page, tmp_path):
    slow = [Slow(host=1, device=5, extra_us=EXTRA_US)]
    pod = Pod("tf-gpu", devices=8, steps=15, ops=150, op_us=60, slow=slow)
    report = merged(tmp_path, *cloned(tmp_path, pod, 1024, slow_host=617))
    assert report.stat().st_size < 10_000_000
    page.open(report)
    assert page.text("h1").startswith("GPU:5 of node0617 costs")
    assert page.text("#heat-map .rows button") == "node0617"
    assert [rows(page, "#viewer")[0][key] for key in ("Host", "Core")] == ["node0617", "GPU:5"]
    assert "leaves out 16 smaller device ops" in page.text("#ops")
    assert f"leaves out {16 - len(page.texts('#step option'))}." in page.text("#viewer")
    assert len(page.texts("main *")) < 3000

    page.choose("#host", "node1000")
    assert page.text("#comparison h2") == "node1000 against the median"
    assert "node1000" in page.text("#viewer tbody")
    page.click("#heat-map canvas", x=617.5 / 1024)
    assert page.value("#host") == "node0617"

    assert page.texts("#pod-lanes .labels button") == [
        "node0617 GPU:5",
        "▸ 8,191 coreson 1,024 hosts",
    ]
    assert "of 8,192 cores, from the most ordinary" in page.text("#timeline")
    page.click("#pod-lanes [aria-expanded]")
    assert len(page.texts("#pod-lanes .member")) > 8
    photograph(page, report, "1024-hosts")


def test_one_late_step_survives_the_pooling_of_steps(page, tmp_path):
    slow = [Slow(host=1, extra_us=EXTRA_US, pattern="intermittent", period=334)]
    pod = Pod("tf-cpu", steps=410, ops=2, slow=slow)
    page.open(merged(tmp_path, *cloned(tmp_path, pod, 256, slow_host=77)))
    assert "Each column is the worst of several steps" in page.text("#heat-map")
    assert "+3.00 ms" in page.text("#heat-map .legend")
    assert page.text("#heat-map .rows button") == "node0077"
