"""Spools that outlive their job, or their machine."""

import os
import shutil
import time

import podprof
import pytest
from pod import Pod, padded_trace, statuses

LIMIT = ["--spool-limit", "2500K"]  # room for two traces


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path) as pod:
        trace = padded_trace(tmp_path / "trace", 1_000_000)
        pod.target = pod.start_targets(traces=[trace]).addresses
        yield pod


def jobs_with_traces(pod, name="node0"):
    return sorted(entry.parents[2].name for entry in pod.spooled(name))


def leave_a_trace(pod, job, name="node0"):
    """Runs a job's worker, which keeps one trace that nobody has asked for."""
    worker = pod.start_worker(name, pod.target, "--job", job, *LIMIT)
    pod.capture("--job", job, "--expect", 1, "--raw", "none", "--run", job)
    return worker


def test_the_limit_holds_over_all_jobs_and_the_oldest_trace_goes_first(pod):
    pod.start_collector()
    leave_a_trace(pod, "elsewhere", name="node1").stop()
    for job in "abc":
        worker = leave_a_trace(pod, job)
        worker.stop()
    assert jobs_with_traces(pod) == ["b", "c"]
    assert "discarding a trace of run a" in worker.said()
    assert jobs_with_traces(pod, "node1") == ["elsewhere"]

    pod.start_worker("node0", pod.target, "--job", "b").wait_for_line("connected")
    assert statuses(pod.begin("fetch", "b").receipt()) == {"node0": "stored"}


def test_a_running_job_counts_and_keeps_its_traces(pod):
    pod.start_collector()
    running = leave_a_trace(pod, "a")
    leave_a_trace(pod, "b").stop()
    leave_a_trace(pod, "c").stop()
    running.stop()
    assert jobs_with_traces(pod) == ["a", "c"]


def test_a_trace_that_waits_for_its_upload_is_kept_for_a_day(pod):
    pod.start_collector("--upload-rate", "1K")
    worker = pod.start_worker("node0", pod.target, "--job", "a", "--drain-timeout", "0s")
    pod.begin("capture", "--expect", 1, "--duration", "50ms").wait_for_line("uploading raw traces")
    worker.stop()

    def next_job():
        worker = pod.start_worker("node0", pod.target, "--job", "b", "--spool-limit", "500K")
        worker.wait_for_line("answers").stop()
        return worker.said()

    assert "over --spool-limit" in next_job()
    [entry] = pod.spooled()
    os.utime(entry, (time.time() - 25 * 3600,) * 2)
    assert "it was never uploaded" in next_job()
    assert not pod.spooled()


def test_a_clone_of_a_machine_is_not_taken_for_its_restart(pod):
    pod.start_collector()
    leave_a_trace(pod, "a").stop()
    clone = shutil.copytree(pod.directory / "spool", pod.directory / "clone")
    original = pod.restart(pod.workers["node0"]).wait_for_line("connected")

    worker = ["worker", "--collector", pod.endpoint, "--job", "a", "--target", *pod.target]
    refused = podprof.run(*worker, "--spool", clone, "--name", "node0", code=1, timeout=30)
    assert "a worker named node0 of job a is already running" in refused.stderr
    pod.start_worker("node1", pod.start_targets().addresses, "--job", "a", "--spool", clone)
    assert statuses(pod.capture("--expect", 2)) == {"node0": "stored", "node1": "stored"}
    assert original.poll() is None
