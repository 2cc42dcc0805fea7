"""Combining hosts: pairing steps, clocks, summaries, and output that depends on content alone."""

import json
import os
import shutil
import subprocess

import pytest
from podprof import BINARY, FIXTURES, RECORDED, merge, run, tool
from synthetic import US, Pod, Slow
from xspace import Space, field


def step_names(results):
    """For each pod step, what each core called it."""
    return [
        [core["stepName"] for core in step["stepInfoPerCore"].values()]
        for step in results["op_stats"]["stepDb"]["stepSequence"]
    ]


def diagnostics(results, level):
    return "\n".join(results["pod_viewer"]["diagnostics"][level])


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("kind", ["tf-cpu", "jax-cpu", "tf-gpu", "jax-gpu", "tpu"])
@pytest.mark.parametrize("origin", [True, False])
def test_a_host_that_starts_three_steps_late_pairs_103_with_103(tmp_path, kind, origin):
    pod = Pod(kind, devices=1, late_steps={1: 3}, origin=origin)
    results = merge(tmp_path / "out", *pod.write(tmp_path))
    expected = [[f"train {number}"] * (1 + (number >= 103)) for number in range(100, 108)]
    assert step_names(results) == expected
    steps = results["pod_viewer"]["podStatsSequence"]["podStatsMap"]
    assert [step["stepNum"] for step in steps] == list(range(100, 108))
    assert "node01: 3 of the pod's 8 steps" in diagnostics(results, "info")


@pytest.mark.parametrize(
    ("kind", "markers"), [("jax-cpu", True), ("tf-gpu", True), ("jax-gpu", False), ("tpu", False)]
)
def test_clock_offsets_are_estimated_from_the_ends_of_collectives(tmp_path, kind, markers):
    options = {"clock_offset_us": {1: 20_000}, "slow": [Slow(host=2, extra_us=2500)]}
    pod = Pod(kind, hosts=3, steps=20, jitter=0.05, markers=markers, **options)
    results = merge(tmp_path / "out", *pod.write(tmp_path))
    assert "node01: its clock is off by +20.000 ms" in diagnostics(results, "info")
    assert not results["verdict"]["collectives"]["ambiguous"]
    assert results["verdict"]["findings"][0]["traces"] == ["node02"]


def test_identical_unnumbered_steps_on_unequal_clocks_are_called_ambiguous(tmp_path):
    pod = Pod("jax-gpu", steps=20, clock_offset_us={1: 10_000}, markers=False)
    results = merge(tmp_path / "out", *pod.write(tmp_path))
    assert results["verdict"]["collectives"]["ambiguous"]
    assert "ambiguous" in diagnostics(results, "warnings")


def write_loop(path, numbers, start_ms=0, step_ms=100):
    """A CPU trace with marked steps and no collectives."""
    space = Space()
    line = space.plane("/host:CPU").line(1, "python")
    for position, number in enumerate(numbers):
        start = (start_ms + position * step_ms) * 1000 * US
        line.add("train", start, start + step_ms * 1000 * US - US, _r=1, step_num=number)
        line.add("matmul:MatMul", start + US, start + 50_000 * US)
    path.write_bytes(space.encode())
    return path


def test_time_wins_over_step_numbers_that_contradict_it(tmp_path):
    first = write_loop(tmp_path / "a.xplane.pb", range(10))
    second = write_loop(tmp_path / "b.xplane.pb", range(5, 15))
    results = merge(tmp_path / "out", first, second)
    assert results["verdict"]["steps_paired_by"] == "corrected time"
    assert step_names(results)[0] == ["train 0", "train 5"]


def test_captures_with_nothing_in_common_are_not_paired(tmp_path):
    first = write_loop(tmp_path / "a.xplane.pb", range(100, 105))
    second = write_loop(tmp_path / "b.xplane.pb", range(150, 155), start_ms=5000)
    results = merge(tmp_path / "out", first, second)
    assert [len(names) for names in step_names(results)] == [1] * 10
    assert "b: its steps share no launch, number or time" in diagnostics(results, "warnings")


def test_step_numbers_past_32_bits_are_exported_as_an_index(tmp_path):
    trace = write_loop(tmp_path / "a.xplane.pb", range(2**40, 2**40 + 3))
    steps = tool("pod_viewer", trace)["podStatsSequence"]["podStatsMap"]
    assert [step["stepNum"] for step in steps] == [0, 1, 2]


def test_a_trace_without_steps_is_named_and_the_others_merge(tmp_path):
    space = Space()
    space.plane("/host:CPU").line(1, "python").add("matmul:MatMul", 0, 100 * US)
    stepless = tmp_path / "short.xplane.pb"
    stepless.write_bytes(space.encode())
    results = merge(tmp_path / "out", RECORDED / "tf219-2rank-slow1", stepless)
    assert sum(len(names) == 2 for names in step_names(results)) == 17
    assert "short: no steps, because its window" in diagnostics(results, "warnings")
    assert results["verdict"]["missing"] == ["short"]


def test_a_host_without_its_device_plane_is_named_with_its_error(tmp_path):
    paths = Pod("tf-gpu").write(tmp_path)
    refused = write_loop(tmp_path / "node02.xplane.pb", range(100, 108))
    refused.write_bytes(refused.read_bytes() + field(2, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"))
    results = merge(tmp_path / "out", *paths, refused)
    warnings = diagnostics(results, "warnings")
    assert "node02: it has no device trace" in warnings
    assert "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" in warnings
    cores = results["op_stats"]["coreIdToDetails"].values()
    assert [(core["hostname"], core["deviceOrdinal"]) for core in cores] == [
        (host, device) for host in ("node00", "node01") for device in (0, 1)
    ]


def test_neither_argument_order_nor_threads_nor_summaries_change_a_byte(tmp_path):
    traces = sorted((RECORDED / "tf219-4rank-tfdata-slow2").glob("*.pb"))
    summaries = [tmp_path / trace.name.replace(".xplane.pb", ".summary") for trace in traces]
    for trace, summary in zip(traces, summaries, strict=True):
        run("summarize", trace, "--out", summary)
    merge(tmp_path / "plain", *traces, "--threads", "1")
    merge(tmp_path / "shuffled", *(traces[i] for i in (2, 0, 3, 1)), "--threads", "7")
    merge(tmp_path / "summarized", *summaries)
    assert contents(tmp_path / "shuffled") == contents(tmp_path / "plain")
    assert contents(tmp_path / "summarized") == contents(tmp_path / "plain")


@pytest.mark.parametrize("kind", ["tf-gpu", "jax-gpu", "tpu"])
def test_threads_inside_one_trace_change_no_byte(tmp_path, kind):
    (trace,) = Pod(kind, hosts=1, devices=4, steps=10, ops=1500, jitter=0.03).write(tmp_path)
    assert trace.stat().st_size > 2 << 20, "too small to be given a second thread"
    merge(tmp_path / "one", trace, "--threads", "1")
    merge(tmp_path / "many", trace, "--threads", "7")
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


@pytest.mark.parametrize("fault", ["stale", "damaged", "newer"])
def test_a_bad_stored_summary_is_remade_from_its_trace(tmp_path, fault):
    source = RECORDED / "jax-3rank-slow1"
    copy = shutil.copytree(source, tmp_path / "run")
    summary = copy / "podprof/summaries/rank1.summary"
    summary.parent.mkdir(parents=True)
    run("summarize", source / f"rank{int(fault != 'stale')}.xplane.pb", "--out", summary)
    data = summary.read_bytes()
    faults = {"stale": data, "damaged": data[:-20], "newer": data[:7] + b"\x63" + data[8:]}
    summary.write_bytes(faults[fault])
    assert tool("pod_viewer", copy) == tool("pod_viewer", source)
    if fault != "stale":
        assert "make it again" in run("tool", "pod_viewer", summary, code=1).stderr


def test_tf_data_names_the_rank_and_stage_and_weighs_waits_against_steps():
    slow = tool("tf_data_bottleneck_analysis", RECORDED / "tf219-4rank-tfdata-slow2")
    top = slow["bottleneckAnalysis"][0]
    assert (slow["isInputBound"], top["host"], top["iteratorName"]) == (True, "rank2", "Map")
    assert "num_parallel_calls" in top["suggestion"]
    healthy = tool("tf_data_bottleneck_analysis", RECORDED / "tf219-4rank-tfdata-healthy")
    assert not healthy["isInputBound"]
    without = tool("tf_data_bottleneck_analysis", RECORDED / "jax-3rank-healthy")
    assert without["summary"] == "No tf.data activity was recorded in rank0, rank1, rank2."


def test_names_stay_text_on_the_terminal(tmp_path):
    trace = write_loop(tmp_path / "evil\x1b[2J.xplane.pb", range(5))
    assert "evil\\x1b[2J" in run("merge", trace, "--out", tmp_path / "out").stdout
    op_stats = json.loads((tmp_path / "out/op_stats.json").read_text())
    assert op_stats["runEnvironment"]["hostnames"] == {"evil\x1b[2J": True}


def test_a_run_stored_in_format_1_opens_from_its_summaries_alone(tmp_path):
    verdict = merge(tmp_path / "out", FIXTURES / "run-format-1")["verdict"]
    assert "this verdict is coarse" in verdict["doubts"][0]
    (finding,) = verdict["findings"]
    assert (finding["traces"], finding["cause"]) == (["node03"], "Map")
    assert finding["cost_ms_per_step"] == pytest.approx(50.7, abs=0.1)


def test_equal_step_numbers_from_another_time_pair_with_a_warning(tmp_path):
    first = write_loop(tmp_path / "a.xplane.pb", range(5))
    second = write_loop(tmp_path / "b.xplane.pb", range(5), start_ms=5000)
    results = merge(tmp_path / "out", first, second)
    assert step_names(results)[0] == ["train 0", "train 0"]
    assert "b: its steps are paired by number, but ran at" in diagnostics(results, "warnings")


def test_a_large_pod_gets_the_same_tables_after_its_verdict(tmp_path):
    (trace,) = Pod("jax-gpu", hosts=1).write(tmp_path)
    run("summarize", trace, "--out", tmp_path / "one.summary")
    pod = tmp_path / "pod"
    pod.mkdir()
    for host in range(300):
        (pod / f"node{host}.summary").hardlink_to(tmp_path / "one.summary")
    one, many = (merge(tmp_path / "out", path)["op_stats"] for path in (trace, pod))
    assert many["perfEnv"] == one["perfEnv"]
    for table, rows in ("deviceOpMetricsDb", "metricsDb"), ("kernelStatsDb", "reports"):
        assert [(row["name"], row["occurrences"]) for row in many[table][rows]] == [
            (row["name"], 300 * row["occurrences"]) for row in one[table][rows]
        ]


def test_only_a_terminal_is_told_where_the_report_is(tmp_path):
    arguments = ["merge", *Pod("jax-cpu", hosts=2).write(tmp_path), "--out", tmp_path / "out"]
    assert "The report" not in run(*arguments).stdout
    screen, terminal = os.openpty()
    subprocess.run([BINARY, *arguments], stdout=terminal, check=True)
    os.write(terminal, b"END\n")
    with open(screen) as lines, open(terminal):
        shown = list(iter(lines.readline, "END\n"))
    assert shown[-1] == f"The report: {tmp_path}/out/report.html\n"
