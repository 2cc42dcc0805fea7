"""The collector's gRPC and HTTP ports, and `podprof monitor`."""

import http.client
import json
import re
import subprocess

import podprof
import pytest
import synthetic
from pod import Pod
from xspace import message

CALL = podprof.BINARY.with_name("net_grpc_call")
HOUR_MS = 3_600_000
# Long, because each capture measures the clocks anew, and their error goes into the cost.
DELAY_MS = 400
INVALID_ARGUMENT, INTERNAL = 3, 13


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value, at


def payloads(data):
    """The values of a message whose fields are all length-delimited."""
    at = 0
    while at < len(data):
        size, at = read_varint(data, read_varint(data, at)[1])
        yield data[at : at + size]
        at += size


def tool_data(response):
    return {name.decode(): data for name, data in map(payloads, payloads(response))}


def profile_request(duration_ms, session="s", root="", tools=(), python_level=0):
    options = message({2: 2, 4: python_level, 5: 1, 9: duration_ms})
    return message({3: list(tools), 4: options, 5: str(root), 6: session, 7: "name"})


class ServedPod(Pod):
    def serve(self):
        ports = ["--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]
        said = self.start_collector(*ports).said()
        self.ports = dict(re.findall(r"serving (\w+) on port (\d+)", said))

    def start_job(self):
        """Three hosts, of which node1 is slow."""
        slow = synthetic.Slow(1, 1000 * DELAY_MS)
        job = synthetic.Pod(hosts=3, devices=1, steps=12, slow=[slow])
        self.traces = job.write(self.directory / "traces")
        self.target_log = self.directory / "targets.jsonl"
        targets = self.start_targets("--log", self.target_log, count=3, traces=self.traces)
        for i, address in enumerate(targets.addresses):
            self.start_worker(f"node{i}", address)
        self.wait_for_hosts(3)

    def begin_call(self, method, request):
        path = self.directory / "request"
        path.write_bytes(request)
        with path.open() as stdin, (self.directory / f"{method}.answer").open("w") as stdout:
            address = f"127.0.0.1:{self.ports['gRPC']}"
            return self.spawn(method, CALL, address, method, stdin=stdin, stdout=stdout)

    def call(self, method, request, status=0):
        command = [CALL, f"127.0.0.1:{self.ports['gRPC']}", method]
        done = subprocess.run(command, input=request, capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr.decode() if status else done.stdout

    def target_events(self, kind):
        events = map(json.loads, self.target_log.read_text().split("\n")[:-1])
        return [event for event in events if event["event"] == kind]

    def wait_for_events(self, kind, count):
        podprof.wait_for(lambda: len(self.target_events(kind)) == count, f"{count} x {kind}")

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports["HTTP"], timeout=60)
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def metrics(self):
        lines = self.get("/metrics")[1].splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.removeprefix("podprof_"): float(value) for name, value in samples}


@pytest.fixture
def pod(tmp_path):
    with ServedPod(tmp_path, keys=True) as served:
        served.serve()
        yield served


def test_a_client_gets_traces_and_tools_and_is_told_what_is_missing(pod, tmp_path):
    pod.start_job()
    pod.start_worker("node3", f"127.0.0.1:{podprof.free_port()}")
    pod.wait_for_hosts(4)
    root = tmp_path / "named-by-the-caller"
    tools = ["pod_viewer", "xplane.pb", "nonesuch"]
    files = tool_data(pod.call("Profile", profile_request(40, "../up", root, tools, 1)))

    for i, trace in enumerate(pod.traces):
        assert files[f"node{i}.xplane.pb"] == trace.read_bytes()
    (run,) = (pod.logdir / "plugins/profile").iterdir()
    assert files["pod_viewer.json"] == (run / "podprof/pod_viewer.json").read_bytes()
    assert json.loads(files["verdict.json"])["findings"][0]["traces"] == ["node1"]
    note = files["podprof.txt"].decode()
    assert str(run) in note and "nonesuch" in note and re.search("node3.*is down", note)
    for start in pod.target_events("start"):
        assert start["duration_ms"] == 40 and "python_tracer_level=1" in start["options"]
    assert not root.exists() and not list(tmp_path.rglob("up"))

    metrics = pod.metrics()
    assert metrics['hosts{state="connected"}'] == 4
    assert metrics['captures_total{state="partial"}'] == 1
    assert metrics['traces_total{state="stored"}'] == 3
    assert metrics["stored_bytes_total"] >= sum(trace.stat().st_size for trace in pod.traces)
    per_host = {re.sub(",training_job=.*", "", name): value for name, value in metrics.items()}
    assert per_host['host_failing_targets{host="node3"'] == 1
    assert per_host['host_clock_bound_seconds{host="node0"'] > 0


def test_cancelling_discards_and_terminate_keeps(pod):
    pod.start_job()
    client = pod.begin_call("Profile", profile_request(HOUR_MS, "first"))
    pod.wait_for_events("start", 3)
    assert "Another profiling session" in pod.call("Profile", profile_request(1), INTERNAL)
    client.crash()
    pod.wait_for_events("cancel", 3)

    client = pod.begin_call("Profile", profile_request(HOUR_MS, "second"))
    pod.wait_for_events("start", 6)
    pod.call("Terminate", message({1: "second"}))
    assert client.wait(60) == 0, client.said()
    assert "node2.xplane.pb" in tool_data((pod.directory / "Profile.answer").read_bytes())


def test_monitor_names_the_slowest_host_and_keeps_nothing(pod):
    pod.start_job()
    (answer,) = payloads(pod.call("Monitor", message({1: 50})))
    printed = pod.operate("monitor", "--duration", "50ms").stdout
    cost = re.compile(r"(?<=costing )[\d.]+")
    heads = []
    for text in printed, answer.decode():
        assert float(cost.search(text)[0]) == pytest.approx(DELAY_MS, rel=0.01)
        heads.append(cost.sub("", text).splitlines()[:4])
    assert heads[0] == heads[1]
    assert re.match(r"Step time: [\d.]+ ms over 12 steps\nSlowest host: node1, ", printed)
    assert re.search(r"^node2 +\d+% ", printed, re.MULTILINE)
    podprof.wait_for(lambda: not pod.spooled(), "empty spools")
    podprof.wait_for(lambda: not list(pod.logdir.glob("plugins/profile/*")), "no run")


def test_an_empty_pod_is_healthy_and_bad_requests_are_refused(pod):
    assert pod.get("/healthz") == (200, "ok\n")
    assert pod.get("/")[0] == 404
    assert pod.metrics()['hosts{state="connected"}'] == 0
    assert "level" in pod.call("Profile", profile_request(1, python_level=9), INVALID_ARGUMENT)
    assert "duration" in pod.call("Profile", profile_request(2 * HOUR_MS), INVALID_ARGUMENT)


@pytest.mark.parametrize("option", ["--grpc-listen", "--http-listen"])
def test_ports_stay_on_loopback_unless_asked(tmp_path, option):
    collector = ["collector", "--logdir", tmp_path, "--listen", "127.0.0.1:0"]
    assert "--insecure" in podprof.run(*collector, option, "0.0.0.0:0", code=2).stderr
