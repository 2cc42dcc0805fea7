"""Listeners that get more connections than they have file descriptors."""

import contextlib
import http.client
import pathlib
import select
import socket

import podprof
from pod import Pod, statuses

LIMIT = 128
FEW_DESCRIPTORS = ["prlimit", f"--nofile={LIMIT}"]


@contextlib.contextmanager
def too_many_connections(endpoint):
    """Yields once the listener has closed some of them."""
    host, port = endpoint.split(":")
    with contextlib.ExitStack() as stack:
        closed = select.poll()
        for _ in range(LIMIT + 20):
            peer = stack.enter_context(socket.create_connection((host, port)))
            closed.register(peer, select.POLLRDHUP)
        podprof.wait_for(lambda: len(closed.poll(0)) >= 30, "connections to be dropped", 8)
        yield


def test_the_collector_keeps_descriptors_for_its_files_and_says_so_once(tmp_path):
    with Pod(tmp_path) as pod:
        pod.start_collector(prefix=FEW_DESCRIPTORS)
        pod.start_hosts(1)
        capture = pod.begin("capture", "--expect", 1, "--duration", "1s").wait_for_line("recording")
        with too_many_connections(pod.endpoint):
            assert statuses(capture.receipt()) == {"node0": "stored"}
        assert pod.collector.said().count("for lack of file descriptors") == 1
        assert list(pod.hosts()) == ["node0"]


def test_a_worker_captures_while_its_debug_listener_is_crowded(tmp_path):
    with Pod(tmp_path) as pod:
        pod.start_collector()
        listener = f"127.0.0.1:{podprof.free_port()}"
        target = pod.start_targets().addresses
        pod.start_worker("node0", target, "--debug-listen", listener, prefix=FEW_DESCRIPTORS)
        pod.wait_for_hosts(1)
        with too_many_connections(listener):
            assert statuses(pod.capture("--expect", 1)) == {"node0": "stored"}


def test_http_out_of_descriptors_says_nothing_and_recovers(tmp_path):
    with Pod(tmp_path) as pod:
        port = podprof.free_port()
        pod.start_collector("--http-listen", f"127.0.0.1:{port}", prefix=FEW_DESCRIPTORS)
        peers = [socket.create_connection(("127.0.0.1", port)) for _ in range(LIMIT + 20)]
        descriptors = pathlib.Path(f"/proc/{pod.collector.pid}/fd")
        podprof.wait_for(
            lambda: len(list(descriptors.iterdir())) >= LIMIT, "all descriptors in use"
        )
        for peer in peers:
            peer.close()
        health = http.client.HTTPConnection("127.0.0.1", port)
        health.request("GET", "/healthz")
        assert health.getresponse().status == 200
        assert "accept" not in pod.collector.said()
