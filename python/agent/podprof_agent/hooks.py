"""What the frameworks' hooks share. Many patch private names, so any may fail."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from time import monotonic_ns
from typing import Any

from . import warn_once
from .beats import ACTIVE_AT, INPUT, RESULTS
from .rank import rank


@contextlib.contextmanager
def optional(what: str) -> Iterator[None]:
    """Around the installing of one hook, so that the others are still installed."""
    try:
        yield
    except Exception as error:
        warn_once(what, error)


def _like(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """functools.wraps, which fails on native methods that have no __qualname__ of their own."""
    names = ("__module__", "__name__", "__qualname__", "__doc__")
    return functools.wraps(function, [n for n in names if isinstance(getattr(function, n, 0), str)])


def guarded(what: str, hook: Callable[..., Any]) -> Callable[..., Any]:
    """`hook`, which turns itself off at its first failure and then returns None."""
    is_on = True

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_on
        try:
            return hook(*args, **kwargs) if is_on else None
        except Exception as error:
            is_on = False
            warn_once(what, error)
            return None

    return call


def surround(
    owner: Any,
    name: str,
    before: Callable[..., Any] | None = None,
    after: Callable[..., Any] | None = None,
) -> None:
    """Both get the call's arguments. `after` is called only if the call returns."""
    function = getattr(owner, name)
    first, last = (hook and guarded(f"its hook in {name}", hook) for hook in (before, after))

    @_like(function)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        if first:
            first(*args, **kwargs)
        result = function(*args, **kwargs)
        if last:
            last(*args, **kwargs)
        return result

    setattr(owner, name, hooked)


_begin_wait = guarded("timing waits", rank.begin_wait)
_end_wait = guarded("timing waits", rank.end_wait)


def timed_as_input(function: Callable[..., Any]) -> Callable[..., Any]:
    @_like(function)
    def wait_for_input(*args: Any, **kwargs: Any) -> Any:
        began = _begin_wait(INPUT)
        try:
            return function(*args, **kwargs)
        finally:
            if began:
                _end_wait(INPUT, began)

    return wait_for_input


def timed_as_results(function: Callable[..., Any]) -> Callable[..., Any]:
    """The worker knows a stack that waits for the device or its peers by the wrapper's name."""

    @_like(function)
    def wait_for_results(*args: Any, **kwargs: Any) -> Any:
        began = _begin_wait(RESULTS)
        try:
            return function(*args, **kwargs)
        finally:
            if began:
                _end_wait(RESULTS, began)

    return wait_for_results


class StepFinder:
    """Takes as the step the program that has the most time before and after its calls."""

    MAX_PROGRAMS = 1000
    # One pause, such as a checkpoint, is worth no more than this many of the program's usual calls.
    PAUSE_WORTH = 4

    def __init__(self, framework: int) -> None:
        self._framework = framework
        self._programs: dict[str, list[int]] = {}  # its calls, and their time in nanoseconds
        self._last = [0, 0]
        self._last_at = monotonic_ns()
        self._step_name = ""
        self._step = [0, 0]
        self.is_overruled = False  # the job marks its steps itself

    def _credit(self, program: list[int], gap_ns: int) -> None:
        calls, total_ns = program
        # The first call and what follows it hold the compile.
        if calls > 2:
            usual_ns = 2 * total_ns // calls
            program[1] += min(gap_ns, self.PAUSE_WORTH * usual_ns) if calls > 10 else gap_ns

    def note_call(self, name: str) -> None:
        rank.fields[ACTIVE_AT] = now = monotonic_ns()
        if self.is_overruled:
            return
        program = self._programs.get(name)
        if program is None:
            program = [0, 0]
            if len(self._programs) < self.MAX_PROGRAMS:
                self._programs[name] = program
        self._credit(self._last, now - self._last_at)
        program[0] += 1
        self._credit(program, now - self._last_at)
        self._last, self._last_at = program, now
        # Each change makes the job's past incomparable, so it takes a clear lead.
        if program[1] > 2 * self._step[1]:
            self._step_name, self._step = name, program
        if program is self._step:
            rank.step(self._framework, self._step_name)
