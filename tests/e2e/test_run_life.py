"""Runs over months: names that are used again, deletion, retention, and hosts that have left."""

import json
import shutil
import signal

import podprof
import pytest
from pod import Pod, statuses

STORED = {"node0": "stored"}


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path) as pod:
        yield pod


def runs(pod):
    return [run["run"] for run in json.loads(pod.operate("runs", "--json").stdout)["runs"]]


def test_a_deleted_run_does_not_come_back_into_its_namesake(pod):
    pod.start_collector()
    pod.start_hosts(1)
    first = pod.capture("--expect", 1, "--run", "a", "--raw", "none")
    shutil.rmtree(pod.run_dir("a"))
    second = pod.capture("--run", "a", "--raw", "none")
    fetched = pod.begin("fetch", "a").receipt()
    assert fetched["start_ns"] == second["start_ns"] != first["start_ns"]
    assert pod.manifest("a")["start_ns"] == second["start_ns"]
    assert statuses(fetched) == STORED


def test_a_late_worker_of_a_deleted_run_leaves_its_namesake_alone(pod):
    pod.start_collector("--host-timeout", "1s")
    pod.start_hosts(2)
    late = pod.workers["node1"]
    first = pod.begin("capture", "--expect", 2, "--run", "a", "--duration", "1s")
    podprof.wait_for(lambda: list(pod.directory.glob("spool/*/node1/*-*")), "node1 to begin")
    late.send_signal(signal.SIGSTOP)
    first.receipt(code=3)
    shutil.rmtree(pod.run_dir("a"))
    second = pod.capture("--run", "a", "--hosts", "node0")
    late.send_signal(signal.SIGCONT)
    podprof.wait_for(lambda: pod.spooled("node1") or list(pod.logdir.rglob("node1*")), "its trace")
    pod.capture("--run", "b", "--expect", 2, duration="1s")
    assert pod.manifest("a")["start_ns"] == second["start_ns"]
    assert not list(pod.run_dir("a").rglob("node1*"))
    late.crash()


def test_a_run_that_died_before_its_first_save_frees_its_name(pod):
    (pod.run_dir("a") / "podprof/summaries").mkdir(parents=True)
    pod.start_collector()
    pod.start_hosts(1)
    assert statuses(pod.capture("--expect", 1, "--run", "a")) == STORED


def test_rm_removes_a_finished_run_and_no_other(pod):
    pod.start_collector()
    pod.start_hosts(1)
    pod.capture("--expect", 1, "--run", "a")
    running = pod.begin("capture", "--run", "b", "--duration", "5m").wait_for_line("recording")
    assert "in progress" in pod.operate("rm", "b", code=1).stderr
    assert "no run named c" in pod.operate("rm", "c", code=1).stderr
    pod.operate("rm", "..", code=2)
    pod.operate("rm", "a")
    assert runs(pod) == ["b"]
    podprof.wait_for(lambda: not list(pod.logdir.glob(".podprof-trash/*")), "an empty trash")
    running.terminate()


def test_retention_by_size_keeps_the_newest_and_other_peoples_folders(pod):
    theirs = pod.run_dir("tensorboard")
    theirs.mkdir(parents=True)
    pod.start_collector("--keep-size", "1K")
    pod.start_hosts(1)
    for name in "abc":
        assert statuses(pod.capture("--expect", 1, "--run", name)) == STORED
    pod.collector.stop()
    pod.restart(pod.collector).wait_for_line("listening on")
    podprof.wait_for(lambda: runs(pod) == ["c"], "only the newest run")
    assert theirs.exists()


def test_retention_by_age_is_off_by_default(pod):
    pod.start_collector()
    pod.start_hosts(1)
    for name in "old", "new":
        pod.capture("--expect", 1, "--run", name)
    pod.collector.stop()
    manifest = pod.manifest("old")
    manifest["start_ns"] -= 8 * 86400 * 10**9
    (pod.run_dir("old") / "podprof/manifest.json").write_text(json.dumps(manifest))
    pod.start_collector()
    assert runs(pod) == ["old", "new"]
    pod.collector.stop()
    pod.start_collector("--keep-for", "7d").wait_for_line("removed, to keep to --keep-for")
    assert runs(pod) == ["new"]


def test_a_host_that_left_is_forgotten_though_captures_go_on(pod):
    pod.start_collector("--forget-after", "3s")
    pod.start_hosts(2)
    pod.capture("--expect", 2)
    pod.workers["node1"].stop()

    def is_whole():
        capture = pod.begin("capture", "--duration", "50ms")
        capture.communicate()
        return capture.returncode == 0

    podprof.wait_for(is_whole, "a run without node1", timeout=20)
    assert list(pod.hosts()) == ["node0"]


def test_a_log_directory_that_comes_back_gets_its_run(pod):
    pod.start_collector()
    pod.start_hosts(1)
    capture = pod.begin("capture", "--expect", 1, "--run", "a", "--duration", "1s")
    capture.wait_for_line("recording")
    away = pod.logdir.rename(pod.directory / "away")
    capture.receipt(code=1)
    pod.workers["node0"].crash()
    pod.restart(pod.workers["node0"]).wait_for_line("connected")
    away.rename(pod.logdir)
    assert statuses(pod.wait_for_state("a", "complete")) == STORED


def test_a_run_is_listed_with_its_verdict_and_compared_by_its_name(tmp_path):
    with Pod(tmp_path) as pod:
        pod.start_collector()
        pod.start_hosts(3, traces=sorted((podprof.RECORDED / "jax-3rank-slow1").glob("*.pb")))
        for name in "before", "after":
            said = pod.operate("capture", "--duration", "50ms", "--run", name).stdout
        report = pod.run_dir("after") / "podprof/report.html"
        assert f"The report: {report}\n" in said and report.exists()
        [finding, *_] = json.loads(report.with_name("verdict.json").read_text())["findings"]
        headline = f"straggler {finding['traces'][0]}, {finding['cost_share']:.0%}"
        assert pod.operate("runs").stdout.count(headline) == 2
        assert "Passed" in pod.operate("diff", "before", "after", "--fail-over", "5%").stdout
        assert "nor a run" in pod.operate("diff", "before", "never", code=1).stderr
