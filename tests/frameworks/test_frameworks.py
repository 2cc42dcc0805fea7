"""Unmodified JAX and TensorFlow jobs behind real workers, and the stock clients."""

import contextlib
import json
import pathlib
import re
import signal
import subprocess
import warnings

import pytest
from jobs import Job, python_of
from pod import Pod, statuses

GATEWAY = "127.0.0.1:21050"
CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT)


@contextlib.contextmanager
def training(framework, directory, ranks, **options):
    """A job with each rank behind its own worker."""
    with Pod(directory) as pod, Job(framework, directory, ranks, **options) as job:
        pod.job, pod.names = job, [f"rank{rank}" for rank in range(ranks)]
        pod.start_collector("--grpc-listen", GATEWAY)
        for name, target in zip(pod.names, job.targets, strict=True):
            pod.start_worker(name, target)
        pod.wait_for_hosts(ranks)
        yield pod


def xprof(logdir, *capture_from):
    """The hosts that XProf lists, each with the number of steps in its timeline."""
    script = pathlib.Path(__file__).with_name("xprof_ui.py")
    return json.loads(subprocess.check_output([python_of("jax"), script, logdir, *capture_from]))


def capture_whole_pod(pod):
    """Checks what every capture must give, and returns a reader of the results."""
    receipt = pod.capture("--expect", len(pod.names), duration="2s")
    assert statuses(receipt) == dict.fromkeys(pod.names, "stored")
    assert sorted(xprof(pod.logdir)) == pod.names

    def result(name):
        return json.loads((pod.run_dir(receipt["run"]) / f"podprof/{name}.json").read_text())

    steps = result("pod_viewer")["podStatsSequence"]["podStatsMap"]
    # Ranks begin a step at different times, so an edge of the window may cut it on only some.
    common = steps[1:-1]
    assert len(common) >= 5
    for step in common:
        assert sorted(core["hostName"] for core in step["podStatsPerCore"].values()) == pod.names
    return result


def check_client_run(logdir, hosts, names):
    assert sorted(hosts) == [f"{GATEWAY.replace(':', '_')}.{name}" for name in names]
    assert all(steps >= 3 for steps in hosts.values())
    (viewer,) = logdir.rglob("*.pod_viewer.json")
    assert json.loads(viewer.read_text())["podStatsSequence"]["podStatsMap"]


class TestJax:
    @pytest.fixture(scope="class")
    def pod(self, tmp_path_factory):
        with training("jax", tmp_path_factory.mktemp("jax"), 3, slow_rank=1) as running:
            yield running

    def test_capture(self, pod):
        assert capture_whole_pod(pod)("verdict")["findings"][0]["traces"] == ["rank1"]

    def test_tensorflows_client(self, pod, tmp_path):
        script = f"""
import tensorflow as tf
tf.profiler.experimental.client.trace("grpc://{GATEWAY}", {str(tmp_path)!r}, 1000)
print(tf.profiler.experimental.client.monitor("grpc://{GATEWAY}", 1500))
"""
        printed = subprocess.check_output([python_of("tensorflow"), "-c", script], text=True)
        assert re.search(r"Step time: [\d.]+ ms.*\nSlowest host: rank1", printed)
        check_client_run(tmp_path, xprof(tmp_path), pod.names)

    def test_xprofs_capture_button(self, pod, tmp_path):
        check_client_run(tmp_path, xprof(tmp_path, GATEWAY), pod.names)


def capture_tensorflow_ranks(directory, attempts=3):
    """TensorFlow 2.19's own profiler sometimes crashes a multi-worker rank as a window closes.
    That alone earns a fresh job."""
    with training("tensorflow", directory, 2, loop="tf-data", slow_rank=1, slow_ms=80) as pod:
        try:
            return capture_whole_pod(pod)
        except AssertionError:
            if attempts == 1 or all(rank.poll() not in CRASHES for rank in pod.job.processes):
                raise
    warnings.warn("TensorFlow crashed during the capture; starting it again", stacklevel=1)
    return capture_tensorflow_ranks(directory / "again", attempts - 1)


def test_tensorflow_with_a_slow_map(tmp_path):
    result = capture_tensorflow_ranks(tmp_path)
    worst = result("tf_data_bottleneck_analysis")["bottleneckAnalysis"][0]
    assert (worst["host"], worst["iteratorName"]) == ("rank1", "Map")
    assert result("verdict")["findings"][0]["traces"] == ["rank1"]


@pytest.mark.parametrize(("framework", "loop"), [("jax", "plain"), ("tensorflow", "fit")])
def test_steps_are_inferred_without_annotations(tmp_path, framework, loop):
    with training(framework, tmp_path, 1, loop=loop, base_ms=50) as pod:
        receipt = pod.capture("--expect", 1, duration="2s")
        pod.job.wait_for_steps()
    verdict = json.loads((pod.run_dir(receipt["run"]) / "podprof/verdict.json").read_text())

    window = range(receipt["start_ns"], receipt["start_ns"] + receipt["duration_ms"] * 10**6)
    starts = [start for start in pod.job.step_starts(0) if start in window]
    true_steps = len(starts) - 1
    true_ms = (starts[-1] - starts[0]) / true_steps / 1e6
    print(f"inferred {verdict['steps']} steps of {verdict['step_time_ms']:.2f} ms;", end=" ")
    print(f"the job counted {true_steps} of {true_ms:.2f} ms")
    assert abs(verdict["steps"] - true_steps) <= 1
    assert verdict["step_time_ms"] == pytest.approx(true_ms, rel=0.05)
