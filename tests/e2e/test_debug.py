"""`podprof debug` against real daemons, with synthetic events. tests/debug has real TensorFlow."""

import math
import pathlib
import random
import time

import podprof
import pytest
from debug_events import DEVICE, INT64, graph, run, send, tensor
from debug_pod import DebugPod
from xspace import message

LOSS = "loss:0:DebugIdentity"
MINUTE = 60_000_000  # in microseconds


@pytest.fixture
def pod(tmp_path):
    with DebugPod(tmp_path, keys=True) as pod:
        pod.start_collector()
        yield pod


def test_events_are_listed_filtered_kept_and_cleared(pod):
    a, b = pod.listen("a"), pod.listen("b")
    assert pod.debug("wait", "--hosts", "a,b").stdout == "2 hosts are listening\n"
    assert pod.debug("first-nan").stdout == "No NaN in 0 records from 0 hosts.\n"
    past = time.time_ns() // 1000 - 60 * MINUTE
    send(a, run(3) + tensor(LOSS, [1, 2, 6], past) + tensor(LOSS, [math.nan], past + 50 * MINUTE))
    send(b, tensor("x\x1b/y:1:DebugNanCount", [4], past + 40 * MINUTE, INT64) + [b"\xff"])
    send(b, tensor(LOSS, [1], plugin="scalars"))

    listing = pod.ask("events")
    healthy, counted, late = listing["events"]
    wanted = {"host": "a", "node": "loss", "debug_op": "DebugIdentity", "device": DEVICE}
    wanted |= {"step": 3, "shape": [3], "nan_count": 0, "mean": 3, "values": [1, 2, 6]}
    assert healthy.items() >= wanted.items()
    assert (counted["host"], counted["output_slot"], counted["nan_count"]) == ("b", 1, 4)
    assert "min" not in late
    assert listing["hosts"][1]["counts"].items() >= {"malformed": 1, "skipped": 1}.items()
    assert pod.events("--hosts", "b") == pod.events("--op", "DebugNanCount") == [counted]
    assert pod.events("--node", "lo*") == pod.events("--step", 3) == [healthy, late]
    assert pod.events("--non-finite") == pod.events("--since", "55m") == [counted, late]
    assert pod.events("--limit", 1) == [late]
    assert pod.events("--limit", 1, "--earliest") == [healthy]
    assert pod.events("--job", "other") == []
    assert "The first NaN was on b, in x\\x1b/y:1, at " in pod.debug("first-nan").stdout
    assert "\x1b" not in pod.debug("events").stdout

    pod.collector.crash()
    pod.start_collector()
    assert pod.events() == listing["events"]
    assert pod.ask("clear")["removed"] == 3
    send(a, tensor(LOSS, [math.nan], past))
    assert not pod.ask("first-nan")["found"]
    assert pod.events() == []


def test_graphs_come_back_whole(pod, tmp_path):
    data = random.Random(1).randbytes(700_000)
    for name in "ab":
        assert send(pod.listen(name), graph(data, chunks=3)) == [b""]
    pod.caught_up(2)
    saved = pod.debug("graphs", "--out", tmp_path / "graphs").stdout.splitlines()
    assert [pathlib.Path(path).read_bytes() == data for path in saved] == [True, True]


def test_watches_reach_the_chosen_hosts_and_the_rest_are_named(pod):
    a, b = pod.listen("a"), pod.listen("b")
    pod.start_worker("plain", pod.target)
    pod.wait_for_hosts(3)
    pod.debug("watch", LOSS, "--state", "read-only", "--hosts", "a")
    change = message({1: message({1: 2, 2: "loss", 4: "DebugIdentity"})})
    assert (send(a, run(0)), send(b, run(0))) == ([change], [b""])

    partial = pod.debug("watch", LOSS, "--state", "disabled", code=3)
    assert "on 2 hosts" in partial.stdout
    assert "plain: its worker has no listener" in partial.stderr
    late = pod.debug("wait", "--hosts", "a,ghost", "--timeout", "100ms", code=1)
    assert "ghost: its worker is not connected" in late.stderr

    pod.workers["b"].stop()
    assert pod.ask("first-nan")["hosts"][1]["state"] == "left"
    pod.workers["a"].crash()
    assert "records of a may be missing" in pod.debug("first-nan", code=3).stderr


def test_a_refused_worker_does_not_take_the_job_down(tmp_path):
    with DebugPod(tmp_path, keys=True) as pod:
        port = pod.listen("a", "--key", pod.keys / "operator.key")
        send(port, run(0))
        pod.start_collector()
        pod.workers["a"].wait_for_line("serving on until stopped")
        assert send(port, run(1)) == [b""]
        pod.workers["a"].terminate()
        assert pod.workers["a"].wait(60) == 1


def test_it_is_off_by_default_and_guards_its_ports(pod):
    pod.start_worker("plain", pod.target)
    pod.wait_for_hosts(1)
    assert "--debug-listen" in pod.debug("events").stderr
    assert not (pod.logdir / "podprof/debug.sqlite").exists()
    worker = ["worker", "--collector", pod.endpoint, "--spool", pod.directory / "spool"]
    exposed = podprof.run(*worker, "--target", pod.target, "--debug-listen", "0.0.0.0:0", code=2)
    assert "--insecure" in exposed.stderr
    podprof.run("debug", "clear", "--collector", pod.endpoint, *pod.key("worker"), code=1)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "frobnicate",
        "watch loss --state disabled",
        "watch loss:x:DebugIdentity --state disabled",
        "watch loss:0:DebugIdentity --state on",
        "events --limit 0",
        "wait --hosts node[",
    ],
)
def test_bad_usage(words):
    podprof.run("debug", *words.split(), code=2)
