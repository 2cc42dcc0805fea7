"""A thread that takes the worker's requests, on a socket that only the job's user can reach.

`port` opens the framework's profiler port until the worker says `done`, and is answered with its
number or with a cause. `stacks SECONDS RATE` is answered with samples of all threads."""

from __future__ import annotations

import _thread
import json
import os
import signal
import socket
import struct
import time
from collections.abc import Callable
from typing import BinaryIO

from . import JOB_DIR, warn_once
from .stacks import sample_stacks

PR_SET_PTRACER = 0x59616D61
# Closing a server keeps the GIL until its calls have ended, so an abandoned capture gets this long.
ABANDONED_CAPTURE_S = 60

# By framework. Dropping the result closes the port; None stands for one that cannot be closed.
port_openers: dict[int, Callable[[int], object]] = {}


class _ProfilerPort:
    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._users = self._number = 0
        self._server: object = None

    def open(self, framework: int) -> int:
        with self._lock:
            if not self._number:
                # The frameworks neither choose a port nor report a busy one.
                with socket.socket() as probe:
                    probe.bind(("", 0))
                    number = probe.getsockname()[1]
                self._server = port_openers[framework](number)
                self._number = number
            self._users += 1
            return self._number

    def close(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._server is not None:
                self._server, self._number = None, 0


def _lend_port(port: _ProfilerPort, framework: int, worker: socket.socket, lines: BinaryIO) -> None:
    try:
        number = port.open(framework)
    except Exception as error:
        worker.sendall(repr(error).encode(errors="replace") + b"\n")
        return
    is_done = False
    try:
        worker.sendall(b"%d\n" % number, socket.MSG_NOSIGNAL)
        is_done = lines.readline() == b"done\n"
    finally:
        time.sleep(0 if is_done else ABANDONED_CAPTURE_S)
        port.close()


def _let_read_memory(worker: socket.socket) -> None:
    """Under Yama, py-spy may read only a process that has named py-spy's parent."""
    if os.path.exists("/proc/sys/kernel/yama"):
        import ctypes

        (pid,) = struct.unpack("i", worker.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def _serve(worker: socket.socket, port: _ProfilerPort, framework: int) -> None:
    try:
        worker.settimeout(None)
        with worker, worker.makefile("rb") as lines:
            request, *numbers = lines.readline().split() or [b""]
            if request == b"port":
                _lend_port(port, framework, worker, lines)
            elif request == b"stacks":
                samples = sample_stacks(*map(int, numbers))
                worker.sendall(json.dumps(samples).encode() + b"\n", socket.MSG_NOSIGNAL)
            elif request == b"hello":
                _let_read_memory(worker)
    except OSError:  # the worker has gone
        pass
    except Exception as error:
        warn_once("an answer to its worker", error)


def _accept(listener: socket.socket, framework: Callable[[], int]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    port = _ProfilerPort()
    try:
        while True:
            _thread.start_new_thread(_serve, (listener.accept()[0], port, framework()))
    except Exception as error:
        warn_once("its worker's requests", error)


def start(framework: Callable[[], int]) -> None:
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(None)
    listener.bind(f"{JOB_DIR}/ranks/{os.getpid()}.socket")
    listener.listen()
    # Not a threading.Thread, so that a job which lists or joins its threads does not meet it.
    _thread.start_new_thread(_accept, (listener, framework))
