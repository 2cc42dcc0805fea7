"""Captures through real daemons on loopback. tests/faults has the slow and the privileged cases."""

import json
import os
import pty
import signal
import subprocess

import podprof
import pytest
from pod import TRACES, Pod, by_name, padded_trace, statuses


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path / "a pod") as pod:
        yield pod


@pytest.fixture
def closed_port():
    return f"127.0.0.1:{podprof.free_port()}"


def events(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_capture_stores_every_trace_and_merges_as_an_offline_merge_does(pod, tmp_path):
    for i, (trace, mode) in enumerate(zip(TRACES, ["inline", "file", "inline"], strict=True)):
        target = pod.start_targets("--mode", mode, "--log", tmp_path / "log", traces=[trace])
        pod.start_worker(f"rank{i}", target.addresses, "--node", f"machine{i}")
    hook = f'echo "$PODPROF_RUN_STATE $(ls "$PODPROF_RUN_DIR" | xargs)" >"{tmp_path}/$PODPROF_RUN"'
    pod.start_collector("--on-complete", hook)
    arguments = ["--duration", "50ms", "--expect", 3, "--run", "a run", "--min-effect", "25%"]
    done = pod.operate("capture", *arguments, "--option", "python_tracer_level=1")

    run = pod.run_dir("a run")
    manifest = pod.manifest("a run")
    assert manifest["state"] == "complete"
    for i, record in enumerate(manifest["traces"]):
        assert (run / f"rank{i}.xplane.pb").read_bytes() == TRACES[i].read_bytes()
        assert (record["status"], record["node"]) == ("stored", f"machine{i}")
        assert (run / f"podprof/summaries/rank{i}.summary").exists()
        assert abs(record["clock_offset_ns"]) <= record["clock_bound_ns"] > 0
    starts = [event for event in events(tmp_path / "log") if event["event"] == "start"]
    assert [event["duration_ms"] for event in starts] == [50] * 3
    assert all("python_tracer_level=1" in event["options"] for event in starts)

    offline = podprof.run("merge", run, "--out", tmp_path / "offline")
    assert offline.stdout.splitlines()[0] in done.stdout
    for name in "op_stats.pb", "pod_viewer.json", "verdict.json":
        assert (tmp_path / "offline" / name).read_bytes() == (run / "podprof" / name).read_bytes()
    assert json.loads((run / "podprof/verdict.json").read_text())["min_effect"] == 0.25
    assert f"The run is complete: {run}" in done.stdout
    podprof.wait_for(lambda: not pod.spooled(), "empty spools")
    pod.collector.wait_for_line("command has finished")
    listed = (tmp_path / "a run").read_text().split()
    assert listed == ["complete", "podprof", *(f"rank{i}.xplane.pb" for i in range(3))]

    assert "never overwritten" in pod.operate("capture", *arguments, code=1).stderr
    [listed] = json.loads(pod.operate("runs", "--json").stdout)["runs"]
    assert (listed["run"], listed["state"], listed["stored"]) == ("a run", "complete", 3)
    assert "rank2 on machine2" in pod.operate("hosts").stdout


def test_each_way_to_fail_has_its_own_message(pod, tmp_path, closed_port):
    pod.start_collector()
    (tmp_path / "mangled").write_bytes(b"\x0a\x02\xff\xff")
    targets = {
        "good": pod.start_targets(),
        "mangled": pod.start_targets("--mode", "file", traces=[tmp_path / "mangled"]),
        **{mode: pod.start_targets("--mode", mode) for mode in ("busy", "idle", "die", "hang")},
    }
    labelled = [f"{label}={target.addresses[0]}" for label, target in targets.items()]
    labelled.append(f"down={closed_port}")
    pod.start_worker("n1", labelled, "--hosts", "n[1-2]")
    pod.wait_for_hosts(1)
    receipt = pod.capture("--wait", "0s", "--export-timeout", "1s", code=3)
    causes = {name: trace["cause"] for name, trace in by_name(receipt).items()}
    for name, words in {
        "n1_busy": "is busy",
        "n1_idle": "is idle",
        "n1_die": "died",
        "n1_hang": "is hung",
        "n1_down": "is down",
        "n1_mangled": "summarize failed",
        "n2": "no worker of this name",
    }.items():
        assert words in causes[name]
    assert statuses(receipt)["n1_good"] == statuses(receipt)["n1_mangled"] == "stored"
    assert (pod.run_dir(receipt["run"]) / "podprof/op_stats.pb").exists()


def test_nothing_to_capture_leaves_no_run(pod, closed_port):
    pod.start_collector()
    assert "no worker is connected" in pod.operate("capture", "--wait", "0s", code=1).stderr
    pod.start_worker("node0", closed_port)
    assert "is down" in pod.operate("capture", "--hosts", "node0", code=1).stderr
    assert not list(pod.run_dir("").iterdir())


def test_raw_traces_wait_for_fetch_until_the_spool_needs_room(pod, tmp_path):
    pod.start_collector()
    trace = padded_trace(tmp_path / "trace", 1_000_000)
    pod.start_hosts(2, "--spool-limit", "2500K", traces=[trace])
    for run in "abc":
        receipt = pod.capture("--expect", 2, "--raw", "none", "--run", run)
        assert set(statuses(receipt).values()) == {"summarized"}
    assert not list(pod.run_dir("b").glob("*.pb"))
    assert statuses(pod.begin("fetch", "b", "--hosts", "node1").receipt()) == {"node1": "stored"}
    assert [path.name for path in pod.run_dir("b").glob("*.pb")] == ["node1.xplane.pb"]
    assert (pod.run_dir("b") / "node1.xplane.pb").read_bytes() == trace.read_bytes()
    assert "oldest first" in pod.operate("fetch", "a", code=1).stderr
    assert "no host or trace named x" in pod.operate("fetch", "b", "--hosts", "x", code=1).stderr
    assert "no run named z" in pod.operate("fetch", "z", code=1).stderr


def test_jobs_run_side_by_side_and_ctrl_c_ends_or_cancels(pod, tmp_path):
    pod.start_collector()
    for job, delay in ("a", 0), ("b", 60_000):
        target = pod.start_targets("--log", tmp_path / job, "--export-delay-ms", delay)
        pod.start_worker(f"node-{job}", target.addresses, "--job", job)
    pod.wait_for_hosts(2)
    assert "several jobs" in pod.operate("capture", code=1).stderr
    a, b = (
        pod.begin("capture", "--job", job, "--run", job, "--duration", "5m", "--expect", 1)
        for job in "ab"
    )
    podprof.wait_for(lambda: events(tmp_path / "a") and events(tmp_path / "b"), "both starts")
    refused = pod.operate("capture", "--job", "a", "--expect", 1, code=1)
    assert "node-a is busy with the capture a" in refused.stderr

    a.wait_for_line("recording").send_signal(signal.SIGINT)
    receipt = a.receipt()
    assert statuses(receipt) == {"node-a": "stored"} and receipt["duration_ms"] < 300_000

    b.wait_for_line("recording").send_signal(signal.SIGINT)
    b.wait_for_line("another Ctrl-C cancels").send_signal(signal.SIGINT)
    b.receipt(code=1)
    podprof.wait_for(lambda: events(tmp_path / "b")[-1]["event"] == "cancel", "the cancellation")
    podprof.wait_for(lambda: not pod.run_dir("b").exists(), "the run to go")


def test_steps_size_the_window_from_probes_and_then_from_the_last_run(pod):
    pod.start_collector()
    pod.start_hosts(1)
    first = pod.begin("capture", "--steps", 3, "--expect", 1)
    receipt = first.receipt()
    assert "looking for the step time" in first.said()
    assert 4 <= receipt["duration_ms"] / receipt["step_time_ms"] < 5
    second = pod.begin("capture", "--steps", 1, "--expect", 1)
    assert 2 <= second.receipt()["duration_ms"] / receipt["step_time_ms"] < 3
    assert "looking for" not in second.said()
    assert len(list(pod.run_dir("").iterdir())) == 2


def test_a_terminal_gets_progress_in_place(pod):
    pod.start_collector()
    [target] = pod.start_targets().addresses
    site = {"COLLECTOR": pod.endpoint, "TARGET": target, "NAME": "from-env", "JOB": "7"}
    site["SPOOL"] = str(pod.directory / "spool")
    environment = os.environ | {"TERM": "xterm"} | {f"PODPROF_{k}": v for k, v in site.items()}
    pod.spawn("worker", podprof.BINARY, "worker", env=environment)
    screen, terminal = pty.openpty()
    command = [podprof.BINARY, "capture", "--duration", "50ms", "--expect", "1"]
    output = subprocess.check_output(command, stderr=terminal, env=environment, timeout=60)
    assert b"from-env  stored" in output
    assert b"\r\x1b[Krecording 1 trace" in os.read(screen, 65536)


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["capture", "--duration", "2"], "not a duration"),
        (["capture", "--duration", "2h"], "must be from"),
        (["capture", "--run", "../x"], "cannot be a run name"),
        (["capture", "--hosts", "n[1-99999]"], "more than 16384"),
        (["capture", "--raw", "some"], "all or none"),
        (["capture", "--option", "level"], "level"),
        (["capture", "--steps", "2", "--duration", "1s"], "not both"),
        (["hosts", "--collector", "nowhere"], "not an endpoint"),
        (["worker"], "--target"),
        (["worker", "--target", "127.0.0.1:1", "--name", "a\x1b[2J"], "a\\x1b[2J"),
        (["worker", "--target", "127.0.0.1:1", "--spool-limit", "1Q"], "not a size"),
        (["collector"], "--logdir"),
        (["fetch"], "name one run"),
    ],
)
def test_bad_usage_is_explained(pod, arguments, words):
    environment = os.environ | {"PODPROF_COLLECTOR": pod.endpoint}
    assert words in podprof.run(*arguments, code=2, env=environment).stderr
