"""A pod whose parts may come from different versions, and a session that uses all of it."""

import json
import math
import pathlib

import interface
import synthetic
from debug_events import graph, run, send, tensor
from debug_pod import DebugPod
from pod import statuses
from test_gateway import INVALID_ARGUMENT, ServedPod, payloads, profile_request, tool_data
from xspace import message

NAMES = ["node0", "node1", "node2"]
SLOW_HOST = "node1"
JOB = synthetic.Pod(hosts=len(NAMES), devices=1, steps=12, slow=[synthetic.Slow(1, 4000)])
GRAPH = b"a graph" * 100
WATCH = "loss:0:DebugIdentity"
GATEWAY_TOOLS = (
    "overview_page pod_viewer input_pipeline input_pipeline_analyzer tf_data_bottleneck_analysis "
    "tensorflow_stats framework_op_stats kernel_stats op_profile memory_profile trace_viewer"
).split()


class VersionedPod(ServedPod, DebugPod):
    def start(self, collector, workers, commands):
        """Each argument is a program; `workers` has one for each of NAMES."""
        self.traces = JOB.write(self.directory / "traces")
        self.target_log = self.directory / "targets.jsonl"
        targets = self.start_targets("--log", self.target_log, count=len(NAMES), traces=self.traces)
        self.binary = collector
        self.serve()
        self.debug_ports = []
        for name, worker, target in zip(NAMES, workers, targets.addresses, strict=True):
            self.binary = worker
            self.debug_ports.append(self.listen(name, "--node", f"under-{name}", target=target))
        self.binary = commands
        self.wait_for_hosts(len(NAMES))

    def capture_all(self, name, *args):
        return self.capture("--expect", len(NAMES), "--run", name, *args)

    def listed(self, command):
        return json.loads(self.operate(command, "--json").stdout)

    def assert_stored(self, name):
        for host, trace in zip(NAMES, self.traces, strict=True):
            assert (self.run_dir(name) / f"{host}.xplane.pb").read_bytes() == trace.read_bytes()

    def send_debug_events(self):
        """The first NaN is on node0."""
        for port in self.debug_ports:
            values = tensor(WATCH, [1, 2, 6]) + tensor(WATCH, [math.nan, 1])
            send(port, graph(GRAPH, chunks=2) + run(3) + values)
        self.caught_up(len(NAMES))

    def assert_has_graphs(self, out):
        saved = self.debug("graphs", "--out", out).stdout.splitlines()
        assert [pathlib.Path(path).read_bytes() for path in saved] == [GRAPH] * len(NAMES)


def assert_blames_the_slow_host(results):
    verdict = json.loads((results / "verdict.json").read_text())
    assert verdict["missing"] == []
    assert verdict["findings"][0]["traces"] == [SLOW_HOST]


def capture_outputs(pod):
    yield "capture", pod.capture_all("whole", "--min-effect", "5%", "--option", "key=value")
    pod.assert_stored("whole")
    results = pod.run_dir("whole") / "podprof"
    assert_blames_the_slow_host(results)
    for path in results.glob("*.json"):
        yield path.name, json.loads(path.read_text())
    yield "run", {str(p.relative_to(results.parent)): True for p in results.parent.rglob("*")}

    assert set(statuses(pod.capture_all("light", "--raw", "none")).values()) == {"summarized"}
    assert_blames_the_slow_host(pod.run_dir("light") / "podprof")
    yield "fetch", pod.begin("fetch", "light").receipt()
    pod.assert_stored("light")
    assert SLOW_HOST in pod.operate("capture", "--steps", 2, "--run", "steps").stdout
    assert f"Slowest host: {SLOW_HOST}" in pod.operate("monitor", "--duration", "50ms").stdout

    partial = pod.capture("--hosts", "node0,absent", "--wait", "0s", "--run", "partial", code=3)
    assert statuses(partial) == {"node0": "stored", "absent": "missing"}
    pod.operate("capture", "--run", "whole", code=1)
    pod.operate("fetch", "nonesuch", code=1)
    yield "hosts", pod.listed("hosts")
    yield "runs", (runs := pod.listed("runs"))
    states = {entry["run"]: entry["state"] for entry in runs["runs"]}
    assert states.items() >= {"whole": "complete", "partial": "partial"}.items()


def debug_outputs(pod):
    yield "debug wait", pod.ask("wait", "--expect", len(NAMES))
    yield "debug watch", pod.ask("watch", WATCH, "--state", "read-only")
    pod.send_debug_events()
    yield "debug events", (listing := pod.ask("events"))
    assert len(listing["events"]) == 2 * len(NAMES)
    yield "debug first-nan", (first := pod.ask("first-nan"))
    assert first["found"]
    yield "debug graphs", pod.ask("graphs", "--out", pod.directory / "graphs")
    pod.assert_has_graphs(pod.directory / "graphs")
    pod.debug("wait", "--hosts", "absent", "--timeout", "10ms", code=1)
    yield "debug clear", pod.ask("clear")
    assert pod.events() == []


def gateway_outputs(pod):
    files = tool_data(pod.call("Profile", profile_request(40, tools=GATEWAY_TOOLS)))
    for name, data in files.items():
        yield f"Profile {name}", json.loads(data) if name.endswith(".json") else True
    (answer,) = payloads(pod.call("Monitor", message({1: 50})))
    assert SLOW_HOST in answer.decode()
    pod.call("Terminate", message({1: "nonesuch"}))
    pod.call("Profile", profile_request(1, python_level=9), INVALID_ARGUMENT)


def use_everything(directory, collector, workers, commands):
    """Checks what each command and route does, and returns the fields of all that they gave."""
    found = set()
    with VersionedPod(directory, keys=True, binary=commands) as pod:
        pod.start(collector, workers, commands)
        for outputs in capture_outputs, debug_outputs, gateway_outputs:
            for name, value in outputs(pod):
                found |= interface.json_fields(value, name)
        assert pod.get("/healthz") == (200, "ok\n")
        return found | interface.metrics(pod.get("/metrics")[1])
