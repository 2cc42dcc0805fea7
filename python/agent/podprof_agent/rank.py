"""This process as a rank: who it is, and what it has been doing."""

from __future__ import annotations

import atexit
import gc
import mmap
import os
import sys
import threading
import traceback
from collections.abc import Callable
from time import monotonic_ns, thread_time_ns
from typing import Any

from . import beats, server, warn_once
from .beats import ACTIVE_AT, ACTIVITY, BEAT, BEATS, FIRST_BEAT, RUNNING, STEPS

# The nearest launcher comes first.
RANK_VARIABLES = (
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
    "JOB_COMPLETION_INDEX",
    "TPU_WORKER_ID",
)


def _launchers_rank() -> int:
    values = (os.environ.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), 0)


def _ancestors() -> list[int]:
    pids = [os.getppid()]
    try:
        while pids[-1] > 1 and len(pids) < beats.MAX_ANCESTORS:
            with open(f"/proc/{pids[-1]}/stat", "rb") as stat:
                pids.append(int(stat.read().rpartition(b")")[2].split()[1]))
    except OSError:  # /proc may hide other users' processes
        pass
    return pids


def _is_users(file: str) -> bool:
    """As the worker decides it for stacks."""
    libraries = ("/site-packages/", "/dist-packages/", "/lib/python3", "/podprof_agent/")
    return not file.startswith("<") and not any(part in file for part in libraries)


class Rank:
    """Until it is registered, and again after a fork, its beats go to memory that nobody reads."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._use(bytearray(beats.SIZE))
        self._is_registered = False
        self._framework = 0
        self._thread = threading.get_ident()
        self._marker: object = None
        self._waited_ns = [0, 0, 0]  # by activity
        self._compile_ns = self._gc_ns = self._gc_began = self._compiles = 0

    def _use(self, memory: mmap.mmap | bytearray) -> None:
        self._memory = memory
        self.fields = memoryview(memory).cast("q")

    def register(self, framework: int) -> None:
        if self._is_registered:
            return
        self._is_registered = True
        try:
            self._use(beats.share())
        except OSError as error:
            warn_once("this rank", error)
            return
        fields = self.fields
        fields[beats.PID] = os.getpid()
        fields[beats.ROLE] = beats.IMPORTED
        fields[beats.FRAMEWORK] = framework
        fields[beats.RANK] = _launchers_rank()
        fields[beats.THREAD_ID] = threading.get_native_id()
        fields[beats.STARTED_AT] = fields[ACTIVE_AT] = monotonic_ns()
        for index, pid in enumerate(_ancestors()):
            fields[beats.ANCESTORS + index] = pid
        try:
            server.start(lambda: fields[beats.FRAMEWORK])
        finally:
            fields[beats.FIELD_MAGIC] = beats.MAGIC
        if self._note_gc not in gc.callbacks:
            gc.callbacks.append(self._note_gc)
        self._note_exit_first()

    def _note_exit_first(self) -> None:
        """The last to register runs first, and a framework's own handler may wait for minutes."""
        atexit.unregister(self._note_exit)
        atexit.register(self._note_exit)

    def _belong_to(self, framework: int, role: int) -> None:
        self.register(framework)
        if framework > self._framework:
            self._framework = self.fields[beats.FRAMEWORK] = framework
        self.fields[beats.ROLE] = max(self.fields[beats.ROLE], role)
        self._note_exit_first()

    def join(self, framework: int, number: int | None, world_size: int | None) -> None:
        """It is one of a distributed job. None or a negative number is not known yet."""
        self._belong_to(framework, beats.JOINED)
        if number is not None and number >= 0:
            self.fields[beats.RANK] = number
        self.fields[beats.WORLD_SIZE] = max(world_size or 0, 0)
        self.fields[ACTIVE_AT] = monotonic_ns()

    def resign(self) -> None:
        self.fields[beats.ROLE] = beats.LAUNCHER

    def note_activity(self) -> None:
        self.fields[ACTIVE_AT] = monotonic_ns()

    def step(self, framework: int, marker: object) -> None:
        """Steps that different markers count are not compared with one another."""
        if framework < self._framework:
            return
        if marker != self._marker:
            self._belong_to(framework, beats.STEPPING)
            self._marker = marker
            self._thread = threading.get_ident()
            self.fields[beats.THREAD_ID] = threading.get_native_id()
            self.fields[beats.FIRST_COMPARABLE_STEP] = self.fields[STEPS]
        fields = self.fields
        count = fields[STEPS]
        fields[ACTIVE_AT] = now = monotonic_ns()
        _, input_ns, results_ns = self._waited_ns
        totals = thread_time_ns(), input_ns, results_ns, self._compile_ns, self._gc_ns
        BEAT.pack_into(self._memory, FIRST_BEAT + count % BEATS * BEAT.size, now, *totals)
        fields[STEPS] = count + 1

    def begin_wait(self, activity: int) -> int:
        """Returns what end_wait() needs, or 0 for a wait that does not hold up the step."""
        if self.fields[ACTIVITY] != RUNNING or threading.get_ident() != self._thread:
            return 0
        self.fields[ACTIVITY] = activity
        return monotonic_ns()

    def end_wait(self, activity: int, began: int) -> None:
        self.fields[ACTIVE_AT] = now = monotonic_ns()
        self.fields[ACTIVITY] = RUNNING
        self._waited_ns[activity] += now - began

    def begin_compile(self, *_: Any) -> None:
        """Compiles nest."""
        self._compiles += 1
        if self._compiles == 1:
            self.fields[beats.COMPILING_SINCE] = monotonic_ns()

    def end_compile(self, *_: Any) -> None:
        if self._compiles == 1:
            self.fields[ACTIVE_AT] = now = monotonic_ns()
            self._compile_ns += now - self.fields[beats.COMPILING_SINCE]
            self.fields[beats.COMPILING_SINCE] = 0
        self._compiles = max(self._compiles - 1, 0)

    def _note_gc(self, phase: str, _: Any, now: Callable[[], int] = monotonic_ns) -> None:
        """`now` is an argument because the last collections come after the globals are gone."""
        if phase == "start":
            self._gc_began = now()
        elif self._gc_began:
            self._gc_ns += now() - self._gc_began

    def _note_exit(self) -> None:
        # An interactive session keeps its last exception too.
        error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
        ending = beats.EXITING
        if isinstance(error, KeyboardInterrupt):
            ending = beats.INTERRUPTED
        elif error is not None:
            ending = beats.RAISED
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"{f.filename}:{f.lineno}" for f in frames if _is_users(f.filename)]
            beats.write_text(self._memory, 0, places[-1] if places else "")
            text = traceback.format_exception_only(type(error), error)[0]
            beats.write_text(self._memory, 1, text.splitlines()[0])
        self.fields[beats.ENDED_AT] = monotonic_ns()
        self.fields[beats.ENDING] = ending


rank = Rank()
