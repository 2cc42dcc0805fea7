"""Networks on which the hosts reach one another by IPv6 alone."""

import socket

import podprof
import pytest
from conftest import BRIDGE, SUBNET, shell
from pod import statuses
from stalls import NameServer

HEAD, TRAINER = "fd77::1", "fd77::2"


@pytest.fixture(scope="module", autouse=True)
def addresses(machines):
    shell("\n".join(f"ip address add {each}/64 dev {BRIDGE} nodad" for each in (HEAD, TRAINER)))


@pytest.fixture
def port(pod):
    # The head also has an IPv4 name record, for which there is no route.
    names = {"head.test": [HEAD], "both.test": ["10.78.0.1", HEAD], "trainer.test": [TRAINER]}
    with NameServer(pod.directory, names):
        yield pod.endpoint.split(":")[1]


@pytest.mark.parametrize(
    "listen, head, trainer",
    [
        ("*", f"[{HEAD}]", f"[{TRAINER}]"),
        ("*", HEAD, TRAINER),
        ("head.test", "head.test", "trainer.test"),
        ("both.test", "both.test", "trainer.test"),
    ],
)
def test_a_capture(pod, port, listen, head, trainer):
    pod.start_collector("--listen", f"{listen}:{port}")
    pod.endpoint = f"{head}:{port}"
    [target] = pod.start_targets("--listen", f"[{TRAINER}]:0").addresses
    pod.start_worker("node0", target.replace("127.0.0.1", trainer))
    assert statuses(pod.capture("--expect", 1, "--wait", "20s")) == {"node0": "stored"}


def test_every_interface_means_both_families(pod, port):
    others = podprof.free_port(), podprof.free_port()
    listeners = ["--http-listen", f"*:{others[0]}", "--grpc-listen", f"*:{others[1]}"]
    said = pod.start_collector("--listen", f"*:{port}", *listeners, "--insecure").said()
    assert f"listening on tcp://0.0.0.0:{port}" in said
    for each in port, *others:
        for address in HEAD, f"{SUBNET}.1":
            socket.create_connection((address, each)).close()
