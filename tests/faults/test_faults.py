"""One fault at a time, with what the operator is told and what is kept."""

import json
import signal
import time

import podprof
import pytest
from pod import by_name, statuses

BOTH = {"node0", "node1"}


def begin(pod, *args, hosts=2, duration="50ms"):
    return pod.begin("capture", "--run", "r", "--expect", hosts, "--duration", duration, *args)


def bytes_incoming(pod, name):
    try:
        return (pod.run_dir("r") / f"podprof/incoming/{name}.raw").stat().st_size
    except FileNotFoundError:
        return 0


def merged(pod):
    """The traces that the run's results were made from."""
    stats = json.loads((pod.run_dir("r") / "podprof/op_stats.json").read_text())
    return {core["hostname"] for core in stats["coreIdToDetails"].values()}


def bytes_received(pod):
    return json.loads(pod.operate("hosts", "--json").stdout)["counters"]["bytes_received"]


@pytest.mark.parametrize("fault", ["frozen", "cut", "killed"])
def test_a_lost_worker_is_named_and_joins_its_own_run_later(pod, fault):
    pod.start_collector()
    pod.start_host("node0")
    worker = pod.start_host("node1", target=["--log", pod.directory / "starts"])
    capture = begin(pod, duration="500ms")
    podprof.wait_for((pod.directory / "starts").read_text, "the window to open")
    if fault == "frozen":
        worker.send_signal(signal.SIGSTOP)
    else:
        pod.machines["node1"].lose(100)
    if fault == "killed":
        podprof.wait_for(lambda: pod.spooled("node1"), "the trace to be spooled")
        worker.crash()
    assert statuses(capture.receipt(code=3)) == {"node0": "stored", "node1": "missing"}
    assert "node1: the worker" in capture.said()
    assert merged(pod) == {"node0"}
    later = pod.capture("--run", "later", code=3)
    assert statuses(later) == {"node0": "stored", "node1": "missing"}

    worker.send_signal(signal.SIGCONT)
    pod.machines["node1"].lose(0)
    if fault == "killed":
        pod.restart(worker)
    pod.wait_for_state("r", "complete")
    assert pod.stored("r") == merged(pod) == BOTH
    assert pod.stored("later") == {"node0"}
    podprof.wait_for(lambda: not pod.spooled(), "empty spools")


def test_a_worker_killed_in_the_window_is_named(pod):
    pod.start_collector()
    pod.start_hosts(2)
    capture = begin(pod, duration="1s").wait_for_line("recording")
    pod.workers["node1"].crash()
    pod.restart(pod.workers["node1"])
    assert "restarted" in by_name(capture.receipt(code=3))["node1"]["cause"]
    assert pod.stored("r") == {"node0"}


@pytest.mark.parametrize("victim", ["worker", "collector"])
def test_a_limited_upload_follows_the_answer_and_resumes_by_offset(pod, victim):
    pod.start_collector("--upload-rate", "400K")
    pod.start_hosts(1)
    capture = begin(pod, hosts=1)
    size = len(pod.traces["node0"])
    podprof.wait_for(lambda: bytes_incoming(pod, "node0"), "the upload to begin")
    began = time.monotonic()
    assert merged(pod) == {"node0"}
    podprof.wait_for(lambda: bytes_incoming(pod, "node0") > size / 2, "half of the upload")
    process = pod.collector if victim == "collector" else pod.workers["node0"]
    before = 0 if victim == "collector" else bytes_received(pod)
    process.crash()
    assert not pod.stored("r") and pod.spooled()
    pod.restart(process)
    assert statuses(capture.receipt()) == {"node0": "stored"}
    assert pod.stored("r") == {"node0"}
    assert bytes_received(pod) - before < size / 2
    assert time.monotonic() - began > 1


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_collector_finishes_the_run_with_nobody_asking(pod, sent):
    pod.start_collector()
    pod.start_hosts(2)
    capture = begin(pod, duration="500ms").wait_for_line("recording")
    capture.crash()
    pod.collector.send_signal(sent)
    assert pod.collector.wait() == (0 if sent == signal.SIGTERM else -sent)
    podprof.wait_for(lambda: len(pod.spooled()) == 2, "both traces to be spooled")
    pod.restart(pod.collector)
    pod.wait_for_state("r", "complete")
    assert pod.stored("r") == merged(pod) == BOTH


def test_a_frozen_collector_blames_no_host(pod):
    pod.start_collector()
    pod.start_hosts(2)
    capture = begin(pod, duration="500ms").wait_for_line("recording")
    pod.collector.send_signal(signal.SIGSTOP)
    for worker in pod.workers.values():
        worker.wait_for_line("gone silent")
    pod.collector.send_signal(signal.SIGCONT)
    capture.receipt()
    assert pod.stored("r") == BOTH


def test_a_slow_export_is_not_a_dead_worker_and_has_its_own_time_out(pod):
    pod.start_collector()
    pod.start_host("node0", target=["--export-delay-ms", 2500])
    pod.start_host("node1", target=["--export-delay-ms", 600_000])
    pod.start_host("node2", target=["--mode", "freeze"])
    pod.start_host("node3", target=["--mode", "die"])
    capture = begin(pod, "--export-timeout", "4s", hosts=4)
    traces = by_name(capture.receipt(code=3))
    assert "waiting for targets to export" in capture.said()
    assert pod.stored("r") == {"node0"}
    assert "died" in traces["node3"]["cause"] and "is hung" in traces["node2"]["cause"]
    assert traces["node1"]["cause"].startswith("target ")


def test_packet_loss_costs_only_time(pod):
    pod.start_collector("--host-timeout", "10s")
    pod.start_hosts(4)
    pod.wait_for_hosts(4)
    for machine in pod.machines.values():
        machine.lose(5)
    begin(pod, hosts=4).receipt()
    assert pod.stored("r") == set(pod.machines)


def test_a_full_collector_disk_keeps_the_traces_in_the_spools(pod, small_disk):
    small_disk(pod.logdir, "1500k")
    pod.start_collector()
    pod.start_hosts(2)
    capture = begin(pod)
    capture.receipt(code=3)
    assert "No space left on device" in capture.said()
    assert len(pod.stored("r")) < 2 and pod.spooled()
    small_disk(pod.logdir, "100m")
    pod.wait_for_state("r", "complete")
    assert pod.stored("r") == BOTH


def test_a_collector_that_cannot_even_save_its_manifest_finishes_later(pod, small_disk):
    small_disk(pod.logdir, "1m")
    pod.start_collector()
    pod.start_hosts(2)
    capture = begin(pod, duration="1s").wait_for_line("recording")
    with pytest.raises(OSError):
        (pod.logdir / "ballast").write_bytes(bytes(2 << 20))
    assert "No space left on device" in capture.receipt(code=1)["cause"]
    assert "No space left on device" in pod.operate("capture", code=1).stderr
    small_disk(pod.logdir, "100m")
    pod.wait_for_state("r", "complete")
    assert pod.stored("r") == merged(pod) == BOTH


def test_a_full_worker_disk_is_named(pod, small_disk):
    small_disk(pod.directory / "spool/default/node1", "500k")
    pod.start_collector()
    pod.start_hosts(2)
    cause = by_name(begin(pod).receipt(code=3))["node1"]["cause"]
    assert "No space left on device" in cause and "--spool" in cause
    assert pod.stored("r") == {"node0"}


def test_a_full_spool_refuses_a_capture_before_it_discards_a_wanted_trace(pod):
    pod.start_collector("--upload-rate", "1K")
    pod.start_host("node0", "--spool-limit", "1500K")
    capture = begin(pod, hosts=1).wait_for_line("uploading raw traces")
    assert "the spool is full" in pod.operate("capture", "--expect", 1, code=1).stderr
    pod.collector.stop()
    pod.start_collector()
    capture.receipt()
    assert pod.stored("r") == {"node0"}


def test_a_summary_past_its_memory_cap_is_made_by_the_collector(pod):
    if b"libasan" in podprof.BINARY.read_bytes():
        pytest.skip("ASan cannot run under a memory cap")
    pod.start_collector()
    pod.start_host("node0")
    pod.start_host("node1", "--child-memory", "64K")
    assert "summarize failed" in by_name(begin(pod).receipt())["node1"]["cause"]
    assert pod.stored("r") == merged(pod) == BOTH


def test_a_trace_that_rots_in_the_spool_is_named_and_not_stored(pod):
    pod.start_collector()
    pod.start_hosts(1)
    begin(pod, "--raw", "none", hosts=1).receipt()
    with (pod.spooled()[0].parent / "trace.xplane.pb").open("r+b") as trace:
        trace.write(b"rot")
    assert "does not match its checksum" in pod.operate("fetch", "r", code=1).stderr
    assert not pod.stored("r")


def test_sigterm_ends_the_window_and_finishes_the_upload(pod):
    pod.start_collector("--upload-rate", "1M")
    worker = pod.start_host("node0", target=["--log", pod.directory / "starts"])
    capture = begin(pod, hosts=1, duration="5m")
    podprof.wait_for((pod.directory / "starts").read_text, "the window to open")
    worker.stop()
    assert pod.stored("r") == {"node0"} and not pod.spooled()
    capture.receipt()
    assert not pod.hosts()["node0"]["connected"]


def test_sigterm_has_a_deadline_and_keeps_the_trace(pod):
    pod.start_collector("--upload-rate", "1K")
    worker = pod.start_host("node0", "--drain-timeout", "200ms")
    capture = begin(pod, hosts=1).wait_for_line("uploading raw traces")
    worker.stop()
    assert "1 trace not uploaded" in worker.said() and pod.spooled()
    assert "shut down" in by_name(capture.receipt(code=3))["node0"]["cause"]
