"""Keys, roles, versions and names."""

import ctypes
import stat

import podprof
import pytest
from pod import Pod, statuses
from xspace import field, message

ZMQ_DEALER, ZMQ_ROUTER, ZMQ_LINGER, ZMQ_RCVTIMEO, ZMQ_SNDMORE = 5, 6, 17, 27, 2


class RawSocket:
    """Just enough ZeroMQ to say what podprof itself would not."""

    zmq = ctypes.CDLL("libzmq.so.5")
    zmq.zmq_ctx_new.restype = zmq.zmq_socket.restype = ctypes.c_void_p
    context = ctypes.c_void_p(zmq.zmq_ctx_new())

    def __init__(self, kind, endpoint):
        self.handle = ctypes.c_void_p(self.zmq.zmq_socket(self.context, kind))
        for option, value in (ZMQ_LINGER, 0), (ZMQ_RCVTIMEO, 60_000):
            self.zmq.zmq_setsockopt(self.handle, option, ctypes.byref(ctypes.c_int(value)), 4)
        attach = self.zmq.zmq_bind if kind == ZMQ_ROUTER else self.zmq.zmq_connect
        assert attach(self.handle, f"tcp://{endpoint}".encode()) == 0

    def send(self, frame, flags=0):
        assert self.zmq.zmq_send(self.handle, frame, len(frame), flags) == len(frame)

    def receive(self):
        buffer = ctypes.create_string_buffer(4096)
        size = self.zmq.zmq_recv(self.handle, buffer, len(buffer), 0)
        assert size >= 0
        return buffer.raw[:size]


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path) as pod:
        yield pod


def test_keys_are_private_and_never_replaced(tmp_path):
    podprof.run("keys", tmp_path / "keys")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "keys").iterdir()}
    assert modes == {"collector.key": 0o600, "worker.key": 0o600, "operator.key": 0o600}
    assert "exists" in podprof.run("keys", tmp_path / "keys", code=1).stderr


@pytest.mark.parametrize("start, line_end", [("", " \t\n"), ("\ufeff", " \r\n")])
def test_keys_work_as_editors_save_them(tmp_path, start, line_end):
    with Pod(tmp_path, keys=True) as pod:
        for key in pod.keys.iterdir():
            key.write_bytes((start + key.read_text().replace("\n", line_end)).encode())
        pod.start_collector()
        pod.start_hosts(1)
        assert statuses(pod.capture("--hosts", f"node0{line_end}")) == {"node0": "stored"}


def test_each_key_does_its_own_part_only(tmp_path):
    with Pod(tmp_path, keys=True) as pod:
        pod.start_collector()
        [target] = pod.start_hosts(1).addresses
        assert statuses(pod.capture("--expect", 1, "--run", "r")) == {"node0": "stored"}
        podprof.run("hosts", "--collector", pod.endpoint, "--key", pod.keys)

        def refusal(*arguments):
            return podprof.run(*arguments, "--collector", pod.endpoint, code=1).stderr

        for command in ["capture"], ["fetch", "r"], ["runs"], ["hosts"]:
            assert "a worker's key cannot" in refusal(*command, *pod.key("worker"))
        worker = ["worker", "--target", target, "--spool", tmp_path]
        assert "an operator's key cannot" in refusal(*worker, *pod.key("operator"))
        assert "needs a key" in refusal(*worker)
        assert "needs a key" in refusal("hosts")
        assert "is the collector's key" in refusal("hosts", *pod.key("collector"))
        assert "not a key file" in refusal("hosts", "--key", pod.collector.log)

        podprof.run("keys", tmp_path / "other")
        assert "this key is the wrong one" in refusal("hosts", "--key", tmp_path / "other")
        command = [podprof.BINARY, *worker, "--collector", pod.endpoint]
        stranger = pod.spawn("stranger", *command, "--key", tmp_path / "other")
        stranger.wait_for_line("this key is the wrong one")

        # Knowing the collector's public key is not enough.
        ours = (pod.keys / "operator.key").read_text().splitlines()
        [public] = [line for line in ours if line.startswith("collector=")]
        mixed = tmp_path / "other/operator.key"
        lines = mixed.read_text().splitlines()
        mixed.write_text("\n".join(public if x.startswith("collector=") else x for x in lines))
        assert "does not accept this key" in refusal("hosts", "--key", mixed)
        assert list(pod.hosts()) == ["node0"]


def test_a_key_is_not_dropped_for_a_collector_that_has_none(pod, tmp_path):
    pod.start_collector()
    podprof.run("keys", tmp_path / "keys")
    assert "uses no keys" in pod.operate("hosts", "--key", tmp_path / "keys", code=1).stderr


@pytest.mark.parametrize("endpoint", ["*:0", "0.0.0.0:0", "tcp://*:0", "[::]:0"])
def test_listening_beyond_loopback_needs_a_key(tmp_path, endpoint):
    refused = podprof.run("collector", "--logdir", tmp_path, "--listen", endpoint, code=2)
    assert "--insecure" in refused.stderr


def greeting(name):
    target = message({1: "label", 2: "host:1", 3: "ok"})
    return message({1: 1, 3: message({1: name, 2: "job", 9: target})})


def test_the_collector_explains_what_it_refuses(pod):
    pod.start_collector()
    peer = RawSocket(ZMQ_DEALER, pod.endpoint)
    for sent, words in [
        (field(1, 2), b"versions 2 and 1 do not match"),
        (b"GET / HTTP/1.1", b"not in podprof's protocol"),
        (greeting("../../x"), b"cannot be a host name"),
        (greeting("\x1b]0;title\x07"), b"cannot be a host name"),
        (greeting("x" * 161), b"longer than 160 bytes"),
    ]:
        peer.send(sent)
        assert words in peer.receive()
    assert pod.hosts() == {}


def test_a_worker_that_gives_only_the_word_for_a_condition_is_understood(pod):
    pod.start_collector()
    peer = RawSocket(ZMQ_DEALER, pod.endpoint)
    peer.send(greeting("old"))
    peer.receive()
    assert pod.hosts()["old"]["targets"][0]["condition"] == "ok"


@pytest.mark.parametrize("role", ["operator", "worker"])
def test_a_newer_collector_is_reported(pod, role):
    newer = RawSocket(ZMQ_ROUTER, pod.endpoint)
    targets = pod.start_targets().addresses
    process = pod.begin("hosts") if role == "operator" else pod.start_worker("node0", targets)
    newer.send(newer.receive(), ZMQ_SNDMORE)
    newer.send(field(1, 2))
    assert process.wait(60) == 1 and "versions 2 and 1 do not match" in process.said()


def test_distinct_names_never_share_a_file(pod):
    pod.start_collector()
    first, second, *others = pod.start_targets(count=6).addresses
    pod.start_worker("a", [f"b={first}", f"c={second}"])
    for name, target in zip(["a_b", "A_c", "fe80::1", "nœud 1.example"], others, strict=True):
        pod.start_worker(name, target)
    receipt = pod.capture("--expect", 5)
    names = {path.name.lower() for path in pod.run_dir(receipt["run"]).glob("*.xplane.pb")}
    assert len(names) == 6 and {"a_b~2.xplane.pb", "fe80::1.xplane.pb"} < names


def test_a_second_worker_is_refused_and_a_restarted_one_takes_its_place(pod, tmp_path):
    pod.start_collector()
    [target] = pod.start_hosts(1).addresses
    pod.wait_for_hosts(1)
    again = ["worker", "--collector", pod.endpoint, "--name", "node0", "--target", target]
    for spool in "spool", "another":
        assert "already running" in podprof.run(*again, "--spool", tmp_path / spool, code=1).stderr
    pod.workers["node0"].crash()
    pod.restart(pod.workers["node0"]).wait_for_line("connected to the collector").crash()
    pod.start_worker("node0", target, "--spool", tmp_path / "a third").wait_for_line("connected to")
    assert statuses(pod.capture("--expect", 1)) == {"node0": "stored"}
