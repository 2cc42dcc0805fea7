"""Something slow beside a healthy worker, or in the collector, must not make it look frozen."""

import signal
import subprocess

import podprof
from debug_events import run, send, tensor
from debug_pod import DebugPod
from pod import Pod, by_name, statuses
from stalls import NameServer, stalling

STORED = {"node0": "stored"}


def test_a_slow_sync_does_not_silence_the_worker(pod):
    pod.start_collector()
    pod.start_worker("node0", pod.start_targets().addresses, prefix=stalling(sync_s=1.5))
    assert statuses(pod.capture("--expect", 1)) == STORED
    assert "gone silent" not in pod.workers["node0"].said()
    podprof.wait_for(lambda: not pod.spooled(), "an empty spool")


def test_a_walk_through_proc_that_hangs_costs_only_the_figures_of_the_process(pod):
    pod.start_collector()
    pod.start_worker("node0", pod.start_targets().addresses, prefix=stalling(proc_s=600))
    receipt = pod.capture("--expect", 1, "--wait", "20s", duration="200ms")
    assert statuses(receipt) == STORED
    load = by_name(receipt)["node0"]["load"]
    assert load["cpu_busy"] >= 0 and load["run_queue_wait"] == -1
    pod.workers["node0"].stop()


def test_a_name_server_that_stops_answering_holds_up_no_capture_and_no_restart(pod):
    address, port = pod.endpoint.split(":")
    pod.start_collector()
    target = pod.start_targets().addresses[0].replace("127.0.0.1", "trainer.test")
    names = {"head.test": [address], "trainer.test": ["127.0.0.1"]}
    with NameServer(pod.directory, names) as server:
        worker = pod.start_worker("node0", target, "--collector", f"head.test:{port}")
        worker.wait_for_line("answers").wait_for_line("connected")
        server.delay_s = 600
        assert statuses(pod.capture("--expect", 1, "--wait", "20s")) == STORED
        pod.collector.stop()
        pod.start_collector()
        assert statuses(pod.capture("--expect", 1, "--wait", "20s")) == STORED
        worker.stop()


def test_a_name_that_never_resolves_is_given_as_the_cause(pod):
    pod.start_collector()
    with NameServer(pod.directory, {}, delay_s=600):
        worker = pod.start_worker("node0", "trainer.test:9012")
        said = pod.operate("capture", "--expect", 1, "--wait", "20s", code=1).stderr
        assert "trainer.test:9012 is down (the name server has not answered)" in said
        worker.stop()


def test_names_that_appear_late_or_move_are_followed(pod):
    address, port = pod.endpoint.split(":")
    pod.start_collector()
    target = pod.start_targets().addresses[0].replace("127.0.0.1", "trainer.test")
    with NameServer(pod.directory, {"trainer.test": ["127.0.0.2"]}) as server:
        worker = pod.start_worker("node0", target, "--collector", f"head.test:{port}")
        worker.wait_for_line("is down").wait_for_line("cannot resolve head.test")
        server.names = {"head.test": [address], "trainer.test": ["127.0.0.1"]}
        worker.wait_for_line("answers")
        assert statuses(pod.capture("--expect", 1)) == STORED
        assert worker.said().count("cannot resolve head.test") == 1


def test_a_slow_sync_does_not_silence_the_collector(tmp_path):
    with Pod(tmp_path) as pod:
        pod.start_collector("--host-timeout", "1s", prefix=stalling(sync_s=1))
        pod.start_hosts(1)
        assert statuses(pod.capture("--expect", 1, "--raw", "none")) == {"node0": "summarized"}
        assert "gone silent" not in pod.workers["node0"].said()


def test_a_slow_sync_of_the_debug_store_does_not_silence_the_collector(tmp_path):
    with DebugPod(tmp_path) as pod:
        pod.start_collector("--host-timeout", "1s", prefix=stalling(sync_s=1))
        send(pod.listen("node0"), run(1) + tensor("loss:0:DebugIdentity", [1.0]))
        pod.caught_up(1)
        assert len(pod.events()) == 1
        assert "gone silent" not in pod.workers["node0"].said()


def test_a_collector_that_was_stopped_past_its_deadlines_blames_no_worker(pod):
    pod.start_collector("--host-timeout", "6s")
    pod.start_hosts(3)
    pod.capture("--expect", 3)
    for worker in pod.workers.values():
        worker.send_signal(signal.SIGSTOP)
    capture = pod.begin("capture", "--duration", "50ms").wait_for_line("checking targets")
    pod.collector.send_signal(signal.SIGSTOP)
    for worker in pod.workers.values():
        worker.send_signal(signal.SIGCONT)
    for worker in pod.workers.values():
        worker.wait_for_line("gone silent")
    pod.collector.send_signal(signal.SIGCONT)
    assert set(statuses(capture.receipt()).values()) == {"stored"}


def test_a_collector_that_was_stopped_during_a_window_blames_no_worker(pod):
    pod.start_collector("--host-timeout", "1s")
    pod.start_hosts(4)
    capture = pod.begin("capture", "--expect", 4, "--duration", "3s").wait_for_line("recording")
    pod.collector.send_signal(signal.SIGSTOP)
    for worker in pod.workers.values():
        worker.wait_for_line("gone silent")
    pod.collector.send_signal(signal.SIGCONT)
    assert set(statuses(capture.receipt()).values()) == {"stored"}
    assert "the worker " not in pod.collector.said()


def test_a_log_directory_whose_disk_is_gone_is_not_made_on_the_disk_below(pod):
    pod.logdir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", pod.logdir], check=True)
    pod.start_collector()
    pod.start_hosts(1)
    subprocess.run(["umount", "--lazy", pod.logdir], check=True)
    assert "mount it again" in pod.operate("capture", "--expect", 1, code=1).stderr
    assert not list(pod.logdir.iterdir())


def test_http_beyond_loopback_comes_with_a_warning(tmp_path):
    with Pod(tmp_path, keys=True) as pod:
        pod.start_collector("--http-listen", "*:0").wait_for_line("keys do not cover --http-listen")
