"""Three TensorFlow processes, each with a worker of its own."""

import itertools
import json
import pathlib
import re
import select
import subprocess

import podprof
import pytest
from debug_pod import DebugPod

WATCH = "loss:0:DebugIdentity"
# TensorFlow keeps a broken stream for each address, so no port is used by two tests. The network
# namespace is ours alone, and these lie outside its range of free ports.
PORTS = itertools.count(7500)


class Job(subprocess.Popen):
    def __init__(self):
        command = [podprof.venv_python("tensorflow"), pathlib.Path(__file__).with_name("job.py")]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def begin(self, *call):
        print(json.dumps(call), file=self.stdin, flush=True)

    def result(self):
        assert select.select([self.stdout], [], [], 180)[0], "training is stalled"
        return json.loads(self.stdout.readline())

    def call(self, *call):
        self.begin(*call)
        return self.result()


@pytest.fixture(scope="module")
def jobs():
    started = [Job() for _ in range(3)]
    yield started
    for job in started:
        job.kill()
        job.wait()


@pytest.fixture
def pod(tmp_path):
    with DebugPod(tmp_path, keys=True) as pod:
        pod.start_collector()
        pod.ports = [pod.listen(f"node{i}", port=next(PORTS)) for i in range(3)]
        pod.debug("wait", "--hosts", "node[0-2]")
        yield pod


def on_all(jobs, pod, function, *arguments):
    """Each argument is a list, with an item for each job."""
    for job, port, *own in zip(jobs, pod.ports, *arguments, strict=True):
        job.begin(function, port, *own)
    return [job.result() for job in jobs]


def assert_statistics(event, wanted):
    assert event["shape"] == wanted.pop("shape")
    assert {name: event[name] for name in wanted} == pytest.approx(wanted, rel=1e-9)


def test_first_nan_names_the_host_and_node(jobs, pod):
    on_all(jobs, pod, "train", [20] * 3, [None, 12, None])
    print(pod.debug("first-nan").stdout)
    first = pod.ask("first-nan")
    assert (first["host"], first["node"], len(first["events"])) == ("node1", "log_features", 1)
    assert first["events"][0]["nan_count"] == 32
    podprof.wait_for(lambda: len(pod.events()) == 3 * 20 * 4, "every record")
    losses = pod.events("--hosts", "node1", "--op", "DebugNanCount")
    assert [event["nan_count"] for event in losses] == [0] * 12 + [1] * 8
    weights = pod.events("--hosts", "node1", "--op", "DebugNumericSummary")
    assert (weights[0]["shape"], weights[0]["dtype"]) == ([8, 1], "float32")
    assert (weights[0]["nan_count"], weights[-1]["nan_count"]) == (0, 8)
    assert 0 < weights[0]["mean"] <= 1


def test_one_command_switches_a_gated_watch_on_all_hosts(jobs, pod, tmp_path):
    def steps_seen(*steps):
        on_all(jobs, pod, "run_session", [steps] * 3)
        events = [event for event in pod.events() if event["step"] in steps]
        return sorted((event["host"], event["step"]) for event in events)

    def everywhere(*steps):
        return [(f"node{i}", step) for i in range(3) for step in steps]

    assert steps_seen(0, 1) == []
    pod.debug("watch", WATCH, "--state", "read-only")
    assert steps_seen(2, 3) == everywhere(2, 3)
    pod.debug("watch", WATCH, "--state", "disabled")
    assert steps_seen(4, 5) == []
    pod.debug("watch", WATCH, "--state", "read-write")
    assert steps_seen(6, 7) == everywhere(6, 7)
    pod.debug("watch", WATCH, "--state", "disabled", "--hosts", "node[0-1]")
    assert steps_seen(8) == [("node2", 8)]

    # A new worker knows of no read-write watch, and must not leave the job waiting for a reply.
    pod.workers["node2"].stop()
    pod.listen("node2", port=pod.ports[2])
    pod.caught_up(3)
    assert steps_seen(9) == [("node2", 9)]

    graphs = pod.ask("graphs", "--out", tmp_path)["graphs"]
    assert {graph["host"] for graph in graphs} == {"node0", "node1", "node2"}
    assert graphs[0]["size_bytes"] > 6_000_000
    assert "loss" in jobs[0].call("nodes_of", graphs[0]["path"])


def test_statistics_match_numpy(jobs, pod):
    wanted = jobs[0].call("send_types", pod.ports[0])
    wanted["large"] = jobs[0].call("send_large", pod.ports[0])
    podprof.wait_for(lambda: pod.events("--node", "large"), "the large tensor")
    events = {event["node"]: event for event in pod.events()}
    for name, facts in wanted.items():
        assert_statistics(events[name], facts)
    assert (events["large"]["chunks"], events["large"]["values"]) == (5, [])
    assert (events["strings"]["chunks"], events["strings"]["count"]) == (3, 3)
    assert (events["empty"]["shape"], events["empty"]["count"]) == ([0, 3], 0)


def peak_megabytes(process):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def test_training_outlives_the_collector(jobs, pod):
    job, port, worker = jobs[0], pod.ports[0], pod.workers["node0"]
    flood = 7000  # more than the worker can hold
    pod.collector.crash()
    idle = peak_megabytes(worker)
    job.call("run_session", port, [0, 1])
    wanted = job.call("send_large", port)
    job.call("flood", port, flood)
    full = peak_megabytes(worker)
    job.call("flood", port, flood)
    later = peak_megabytes(worker)
    print(f"worker's peak: {idle:.1f} MB idle, {full:.1f} MB full, {later:.1f} MB later")
    assert full - idle < 48 and later - full < 2

    pod.start_collector()
    podprof.wait_for(lambda: pod.caught_up(3)["node0"]["counts"]["lost"], "the lost count")
    host = pod.caught_up(3)["node0"]
    print(f"{host['records']} records stored, {host['counts']['lost']} lost")
    assert len(pod.events("--node", "last", "--non-finite")) == 2
    assert host["records"] + host["counts"]["lost"] == 1 + 2 * flood
    assert pod.ask("events", "--limit", 1)["matched"] == host["records"]
    assert_statistics(pod.events("--node", "large")[0], wanted)
