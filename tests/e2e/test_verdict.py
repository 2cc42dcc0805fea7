"""The verdict on real jobs with a known slow rank, and on synthetic pods with a planted fault."""

import json
import os
import pathlib

import bytedance
import pytest
import score
from bench_inputs import CollectivePod
from podprof import BINARY, FIXTURES, RECORDED, merge, run, tool, unpack_case
from synthetic import Pod, Slow
from xspace import Space, field

SETS = [
    path.parent
    for path in sorted(RECORDED.glob("*/capture.json"))
    if json.loads(path.read_text())["ranks"] > 1
]
CASES = sorted(path.parent for path in FIXTURES.glob("cases/*/truth.json"))
ACCELERATORS = ["tf-gpu", "jax-gpu", "tpu"]


@pytest.fixture
def judge(tmp_path):
    def verdict_of(pod, *options):
        paths = pod.write(tmp_path) if isinstance(pod, Pod) else [pod]
        return merge(tmp_path / "out", *paths, *options)["verdict"]

    return verdict_of


def only_finding(verdict):
    assert len(verdict["findings"]) == 1, verdict["summary"]
    return verdict["findings"][0]


def stragglers(verdict, key="findings"):
    return [finding for finding in verdict[key] if finding["kind"] == "straggler"]


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_cases_whose_truth_is_known(case):
    truth = json.loads((case / "truth.json").read_text())
    assert list(score.faults(truth, score.verdict_of(BINARY, case))) == []


@pytest.mark.parametrize("directory", SETS, ids=lambda path: path.name)
def test_recorded_jobs_name_the_slow_rank_and_no_other(judge, directory):
    truth = json.loads((directory / "capture.json").read_text())
    verdict = judge(directory)
    assert verdict["cannot_tell"] == ""
    # Every rank of these jobs sleeps for 20 ms in each step.
    shared = [finding for finding in verdict["findings"] if finding["kind"] != "straggler"]
    assert shared[0]["kind"] == ("overhead" if truth["loop"] == "fit" else "input_bound")
    if truth["slow_rank"] < 0:
        assert stragglers(verdict) == []
        return
    (finding,) = stragglers(verdict)
    assert [name[-1] for name in finding["traces"]] == [str(truth["slow_rank"])]
    assert finding["pattern"] == "steady"
    causes = {"tf-data": "Map", "fit": "untraced host code"}
    assert finding["cause"] == causes.get(truth["loop"], "load_batch")
    # With tf.data, prefetching hides part of the delay behind the rest of the step.
    if truth["loop"] != "tf-data":
        assert finding["cost_ms_per_step"] == pytest.approx(truth["slow_ms"], abs=2.5)


def test_hosts_that_run_ahead_do_not_shorten_the_step_time(judge):
    assert judge(RECORDED / "jax-3rank-async-slow1")["step_time_ms"] == pytest.approx(50.5, abs=1)


def test_a_small_effect_is_an_observation_until_the_bar_is_lowered(judge):
    healthy = RECORDED / "tf219-2rank-healthy"
    assert [seen["traces"] for seen in stragglers(judge(healthy), "observations")] == [["rank1"]]
    assert [found["traces"] for found in stragglers(judge(healthy, "--min-effect", "5%"))] == [
        ["rank1"]
    ]
    assert "5%" in run("merge", healthy, "--out", "unused", "--min-effect", "5", code=2).stderr


@pytest.mark.parametrize("markers", [True, False])
@pytest.mark.parametrize("kind", ACCELERATORS)
def test_one_slow_device_of_many(judge, kind, markers):
    slow = Slow(host=2, device=5, extra_us=2000)
    pod = Pod(kind, hosts=4, devices=8, steps=10, jitter=0.02, slow=[slow], markers=markers)
    finding = only_finding(judge(pod))
    assert finding["traces"] == ["node02"]
    assert finding["devices"] == ["TPU:5" if kind == "tpu" else "GPU:5"]
    assert finding["cause_kind"] == ("op" if kind == "tpu" else "kernel")
    assert finding["cost_ms_per_step"] == pytest.approx(2, rel=0.1)


def test_rccl_kernels_are_collectives(judge):
    pod = Pod("jax-gpu", hosts=3, vendor="amd", slow=[Slow(host=1, device=0, extra_us=2000)])
    assert only_finding(judge(pod))["traces"] == ["node01"]


@pytest.mark.parametrize("kind", [*ACCELERATORS, "tf-cpu", "jax-cpu"])
def test_a_noisy_healthy_pod_has_no_finding(judge, kind):
    verdict = judge(Pod(kind, hosts=16, steps=12, jitter=0.15))
    assert (verdict["findings"], verdict["cannot_tell"]) == ([], "")


@pytest.mark.parametrize("all_reduce", [True, False])
def test_collectives_over_subgroups(judge, all_reduce):
    slow = Slow(host=0, device=1, extra_us=2000)
    pod = Pod("jax-gpu", hosts=3, devices=4, subgroup=8, all_reduce=all_reduce, slow=[slow])
    finding = only_finding(judge(pod))
    assert (finding["traces"], finding["devices"]) == (["node00"], ["GPU:1"])


def test_without_collectives_work_is_compared(judge):
    pod = Pod("tf-gpu", hosts=3, all_reduce=False, slow=[Slow(host=1, extra_us=2000)])
    verdict = judge(pod)
    assert verdict["collectives"]["matched_launches"] == 0
    assert only_finding(verdict)["traces"] == ["node01"]


@pytest.mark.parametrize(("where", "cause"), [("copy", "copy"), ("input", "tf_data_stage")])
def test_copies_and_input_as_causes(judge, where, cause):
    finding = only_finding(judge(Pod(hosts=3, slow=[Slow(host=1, extra_us=3000, where=where)])))
    assert (finding["traces"], finding["devices"]) == (["node01"], ["GPU:0", "GPU:1"])
    assert finding["cause_kind"] == cause


def test_an_intermittent_delay(judge):
    slow = Slow(host=3, extra_us=8000, pattern="intermittent")
    finding = only_finding(judge(Pod(hosts=4, steps=17, jitter=0.02, slow=[slow])))
    assert (finding["traces"], finding["pattern"]) == (["node03"], "intermittent")
    assert finding["cost_ms_per_step"] == pytest.approx(2, rel=0.1)


def test_one_long_pause_is_only_an_observation(judge):
    slow = Slow(host=3, extra_us=30000, pattern="intermittent", period=9)
    verdict = judge(Pod(hosts=4, steps=12, jitter=0.02, slow=[slow]))
    assert verdict["findings"] == []
    assert verdict["observations"][0]["traces"] == ["node03"]


@pytest.mark.parametrize("hosts", [2, 4])
def test_a_delay_that_moves(judge, hosts):
    slow = Slow(host=0, extra_us=3000, pattern="moving")
    finding = only_finding(judge(Pod(hosts=hosts, steps=13, jitter=0.02, slow=[slow])))
    assert (finding["pattern"], finding["cause_kind"]) == ("moving", "kernel")
    assert len(finding["traces"]) == hosts
    # Shared out evenly, the extra work still costs each host its part.
    assert finding["cost_ms_per_step"] == pytest.approx(3 - 3 / hosts, rel=0.1)


def test_stragglers_that_hide_each_other_are_one_finding(judge):
    slow = [Slow(host=1, extra_us=2000), Slow(host=4, extra_us=3000, where="input")]
    finding = only_finding(judge(Pod(hosts=8, jitter=0.02, slow=slow)))
    assert finding["traces"] == ["node01", "node04"]
    assert finding["cost_ms_per_step"] == pytest.approx(3, rel=0.1)


def test_findings_about_the_whole_pod(judge):
    assert only_finding(judge(Pod(hosts=3, input_us=3000)))["kind"] == "input_bound"
    assert only_finding(judge(Pod(hosts=3, collective_us=9000)))["kind"] == "communication_bound"


def test_too_few_steps_cannot_tell(judge):
    verdict = judge(Pod(hosts=3, steps=3, slow=[Slow(host=1, extra_us=3000)]))
    assert verdict["findings"] == []
    assert "capture for longer" in verdict["cannot_tell"]


def test_dropped_events_cannot_tell(judge, tmp_path):
    paths = Pod(hosts=3, slow=[Slow(host=1, extra_us=3000)]).write(tmp_path)
    paths[2].write_bytes(paths[2].read_bytes() + field(3, "7 activity events were dropped"))
    verdict = judge(tmp_path)
    assert verdict["findings"] == []
    assert "node02 dropped events" in verdict["cannot_tell"]


def test_a_host_that_waits_for_a_core_is_called_starved(judge, tmp_path):
    Pod("jax-cpu", hosts=3, slow=[Slow(host=1, extra_us=3000)]).write_run(tmp_path)
    path = next(tmp_path.rglob("manifest.json"))
    manifest = json.loads(path.read_text())
    for record, wait in zip(manifest["traces"], [0.01, 0.3, 0.02], strict=True):
        record.update(load={"longest_thread_wait": wait}, node=f"machine-{wait}")
    path.write_text(json.dumps(manifest))
    finding = only_finding(judge(path.parents[1]))
    assert (finding["traces"], finding["cause"]) == (["node01"], "starved of CPU")
    assert finding["nodes"] == ["machine-0.3"]
    assert finding["text"].startswith("node01 on machine-0.3 slows")


@pytest.mark.skipif("PODPROF_CORPUS" not in os.environ, reason="PODPROF_CORPUS is not set")
def test_tpu_all_reduces_pair_by_time_and_not_by_their_local_ids(judge):
    corpus = pathlib.Path(os.environ["PODPROF_CORPUS"])
    collectives = judge(corpus / "tpu-v6e4-inference-2025")["collectives"]
    assert (collectives["paired_by"], collectives["matched_launches"]) == ("corrected time", 3)
    launches = sorted(collectives["most_uneven"], key=lambda launch: launch["end_ms"])
    for position, launch in enumerate(launches):
        assert launch["cores"] == 4
        for side in launch["least_wait"], launch["most_wait"]:
            assert side["launch_id"] == position + (3 if side["device"] == "TPU:0" else 1)


def test_a_steady_and_an_intermittent_straggler_stay_apart(judge):
    slow = [Slow(1, 2200, device=1), Slow(4, 8000, where="input", pattern="intermittent")]
    findings = judge(Pod(hosts=8, steps=17, jitter=0.02, slow=slow))["findings"]
    assert {found["traces"][0]: found["pattern"] for found in findings} == {
        "node01": "steady",
        "node04": "intermittent",
    }


def test_two_pauses_that_dominate_the_window_are_a_finding(judge):
    slow = Slow(host=3, extra_us=30000, pattern="intermittent", period=5)
    finding = only_finding(judge(Pod(hosts=4, steps=13, jitter=0.02, slow=[slow])))
    assert (finding["traces"], finding["evidence"]["steps_late"]) == (["node03"], 2)


def test_a_missing_straggler_does_not_make_the_job_communication_bound(tmp_path):
    lost = tmp_path / "rank1.xplane.pb"
    lost.touch()
    others = [RECORDED / f"jax-3rank-slow1/rank{rank}.xplane.pb" for rank in (0, 2)]
    verdict = merge(tmp_path / "out", *others, lost, code=3)["verdict"]
    assert [finding["kind"] for finding in verdict["findings"]] == ["input_bound"]
    assert verdict["missing"] == ["rank1"]
    assert "perhaps for one that is missing" in verdict["cannot_tell"]


def test_a_warning_that_loses_no_event_keeps_the_verdict(judge, tmp_path):
    paths = Pod(hosts=3, slow=[Slow(host=1, extra_us=3000)]).write(tmp_path)
    paths[2].write_bytes(paths[2].read_bytes() + field(3, "too many open files"))
    assert only_finding(judge(tmp_path))["traces"] == ["node01"]


def test_a_trace_without_devices_keeps_the_communication_finding(judge, tmp_path):
    Pod(hosts=3, collective_us=9000).write(tmp_path)
    server = Space("data-server")
    server.plane("/host:CPU").line(1).add("serve", 0, 10**9)
    server.write(tmp_path / "data-server.xplane.pb")
    assert only_finding(judge(tmp_path))["kind"] == "communication_bound"


def test_a_tpu_job_without_its_device_planes_is_no_cpu_job(judge, tmp_path):
    pod = Pod("tpu")
    for host in range(pod.hosts):
        space = pod.space(host)
        for name in [name for name in space.planes if name.startswith("/device:")]:
            del space.planes[name]
        space.write(tmp_path / f"{pod.name(host)}.xplane.pb")
    verdict = judge(tmp_path)
    assert verdict["findings"] == []
    assert "nothing from the device" in verdict["cannot_tell"]


def test_the_budget_is_whole_and_is_on_the_terminal(judge, tmp_path):
    traces = unpack_case("llm-all-recompile", tmp_path)
    budget = judge(traces)["budget"]
    assert sum(budget.values()) == pytest.approx(1)
    text = run("merge", traces, "--out", tmp_path / "again").stdout
    assert f"compile {budget['compile']:.0%}" in text


def test_tools_have_the_true_step_of_a_host_that_runs_ahead(tmp_path):
    traces = unpack_case("llm-healthy-reads-rarely", tmp_path)
    truth = json.loads((FIXTURES / "cases" / traces.name / "truth.json").read_text())
    summary = tool("input_pipeline_analyzer", traces)["stepTimeSummary"]
    assert summary["average"] == pytest.approx(truth["step_ms"], rel=0.05)
    assert summary["minimum"] > 0.8 * truth["step_ms"]


def test_the_verdict_survives_a_side_file_that_cannot_be_written(tmp_path):
    (tmp_path / "op_stats.json").mkdir()
    done = run("merge", RECORDED / "jax-3rank-slow1", "--out", tmp_path, code=1)
    assert "rank1 slows the job" in done.stdout
    assert json.loads((tmp_path / "verdict.json").read_text())["findings"]


def test_a_slow_link_names_the_hosts_of_the_slow_group(judge):
    slow = Slow(host=2, extra_us=2000, where="subgroup")
    finding = only_finding(judge(Pod("jax-gpu", hosts=6, subgroup=4, jitter=0.02, slow=[slow])))
    assert (finding["kind"], finding["cause"]) == ("slow_link", "all-gather.1")
    assert finding["traces"] == ["node02", "node03"]
    assert finding["cost_ms_per_step"] == pytest.approx(2, rel=0.1)


def test_slow_groups_that_share_no_host_are_not_placed(judge):
    slow = [Slow(0, 2000, where="subgroup"), Slow(2, 4000, where="subgroup")]
    finding = only_finding(judge(Pod("jax-gpu", hosts=6, subgroup=4, slow=slow)))
    assert (finding["kind"], finding["traces"]) == ("slow_link", [])
    assert "cannot place it" in finding["text"]


def test_collective_stats_part_transfer_from_waiting(tmp_path):
    paths = Pod("jax-gpu", slow=[Slow(host=1, device=1, extra_us=2000)]).write(tmp_path)
    (row,) = tool("collective_stats", *paths)["rows"]
    size = 256 * 256 * 4
    assert (row["op"], row["cores"], row["bytes"]) == ("all-reduce.1", 4, size)
    assert (row["lastTrace"], row["lastDevice"], row["lastShare"]) == ("node01", "GPU:1", 1)
    assert (row["transferMs"], row["waitMs"]) == pytest.approx((0.4, 1.5))
    assert row["busGigabytesPerSecond"] == pytest.approx(size * 1.5 / 400_000)


@pytest.mark.parametrize("kind", ["gpu", "tpu"])
def test_thousands_of_calls_in_a_step_are_sampled_and_priced_in_full(judge, tmp_path, kind):
    pod = CollectivePod(kind)
    pod.DEVICES, pod.STEPS, pod.SLOW_HOST, pod.SLOW_DEVICE = 2, 5, 1, 1
    traces = [pod.space(host).write(tmp_path / f"node{host}.xplane.pb") for host in range(2)]
    verdict = judge(tmp_path)
    finding = only_finding(verdict)
    assert (finding["traces"], finding["devices"]) == (["node1"], [f"{kind.upper()}:1"])
    assert finding["cost_ms_per_step"] == pytest.approx(pod.LOOPS * pod.DELAY / 1e9, rel=0.05)
    assert verdict["budget"]["communication"] == pytest.approx(0.22, abs=0.03)
    run("summarize", traces[0], "--out", tmp_path / "summary")
    assert (tmp_path / "summary").stat().st_size < 0.02 * traces[0].stat().st_size
    stats = tool("collective_stats", *traces)
    assert "sample" in stats["notes"][0]
    assert max(row["transferMs"] for row in stats["rows"]) < 0.025


def steady(*workers):
    return "steady", [f"replica{replica}-stage{stage}" for replica, stage in workers]


@pytest.mark.skipif("PODPROF_WHATIF" not in os.environ, reason="PODPROF_WHATIF is not set")
@pytest.mark.parametrize(
    ("name", "ideal_ms", "expected"),
    [
        ("AR", 23480, [steady((0, 0))]),
        ("ST", 1843, [steady((0, 3), (1, 3))]),
        ("SE", 5900, [steady(*((replica, 1) for replica in range(32))), ("moving", None)]),
    ],
)
def test_production_pipelines(judge, tmp_path, name, ideal_ms, expected):
    timeline = pathlib.Path(os.environ["PODPROF_WHATIF"], f"timeline-{name}.json.gz")
    verdict = judge(bytedance.convert(timeline, tmp_path / "traces"))
    findings = verdict["findings"]
    assert [
        (found["pattern"], None if found["pattern"] == "moving" else found["traces"])
        for found in findings
    ] == expected
    mended_ms = verdict["step_time_ms"] - sum(found["cost_ms_per_step"] for found in findings)
    assert mended_ms == pytest.approx(ideal_ms, rel=0.1)
