"""Something slow beside a healthy worker must not make that worker look frozen."""

import podprof
from pod import by_name, statuses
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
