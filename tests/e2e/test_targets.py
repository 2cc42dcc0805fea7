"""What a capture's options do to a target, and targets that answer too slowly."""

import contextlib
import json
import socket
import threading
import time

import pytest
from pod import Pod, padded_trace


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path) as pod:
        pod.start_collector()
        yield pod


def capture(pod, *options, code=0):
    arguments = ["--expect", 1, "--duration", "50ms", *(f"--option={each}" for each in options)]
    return pod.operate("capture", *arguments, code=code).stderr


def test_a_mistyped_option_is_named_and_a_tracer_that_refuses_it_fails_the_capture(pod):
    pod.start_worker("node0", pod.start_targets("--mode", "gpu").addresses)
    assert "warning" not in capture(pod, "gpu_max_activity_api_events=1000")
    said = capture(pod, "python_tracer_levle=1", code=1)
    assert "did you mean python_tracer_level?" in said
    assert "check that its tracers know each --option" in said


def test_continuous_profiling_is_left_out_because_it_would_shorten_the_window(pod):
    log = pod.directory / "starts"
    pod.start_worker("node0", pod.start_targets("--log", log).addresses)
    said = capture(pod, "enable_continuous_profiling=true")
    assert "leaving out enable_continuous_profiling" in said
    sent = json.loads(log.read_text().splitlines()[0])["options"]
    assert not [option for option in sent if "continuous" in option]


def test_an_empty_trace_with_the_tracer_off_is_not_blamed_on_the_job(pod):
    pod.start_worker("node0", pod.start_targets("--mode", "idle").addresses)
    said = capture(pod, "host_tracer_level=0", code=1)
    assert "host_tracer_level=0 turns the host's tracer off" in said
    assert "idle" not in said and "--duration" not in said


@contextlib.contextmanager
def dripping(address):
    """A relay to a target. Past the first 2,000 bytes of an answer it sends a byte at a time."""
    host, port = address.split(":")

    def carry(source, sink, prompt_bytes):
        with contextlib.suppress(OSError), source:
            while data := source.recv(max(min(prompt_bytes, 4096), 1)):
                sink.sendall(data)
                prompt_bytes -= len(data)
                time.sleep(0.01 if prompt_bytes < 0 else 0)

    def serve():
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection((host, port))
                for way in (near, far, float("inf")), (far, near, 2000):
                    threading.Thread(target=carry, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_the_export_timeout_holds_for_a_target_that_drips_bytes(pod):
    trace = padded_trace(pod.directory / "trace", 1_000_000)
    with dripping(pod.start_targets(traces=[trace]).addresses[0]) as address:
        worker = pod.start_worker("node0", address)
        arguments = ["--expect", 1, "--duration", "50ms", "--export-timeout", "2s"]
        running = pod.begin("capture", *arguments)
        worker.wait_for_line("is too slow: it had sent")
        running.receipt(code=1)
        assert "raise --export-timeout" in running.said()
