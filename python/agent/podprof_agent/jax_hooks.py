"""Steps, waits, compiles and the profiler's port of JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import server
from .beats import JAX
from .hooks import StepFinder, guarded, optional, surround, timed_as_results
from .rank import rank

COMPILE_EVENTS = "/jax/core/compile/"


class _SharedPostHook:
    """Stands in for the slot of the one function that JAX calls after each program's launch. JAX
    puts its check for NaNs there, and later None."""

    def __init__(self, slot: Any, ours: Callable[..., None]) -> None:
        self._slot, self._ours = slot, ours
        self.set_global(slot.get_global())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._slot, name)

    def _with_ours(self, theirs: Callable[..., None] | None) -> Callable[..., None]:
        def both(*args: Any) -> None:
            self._ours(*args)
            theirs(*args)  # type: ignore[misc]

        return both if theirs else self._ours

    def set_global(self, theirs: Callable[..., None] | None) -> None:
        self._slot.set_global(self._with_ours(theirs))

    def set_local(self, theirs: Callable[..., None] | None) -> None:
        self._slot.set_local(self._with_ours(theirs))


def _watch_steps(jax: Any) -> None:
    finder = StepFinder(JAX)
    has_asked_backend = False

    def note_fast_call(function: Any, *_: Any) -> None:
        finder.note_call(getattr(function, "__name__", ""))

    def note_slow_call(executable: Any, *_: Any) -> None:
        """First calls come this way, and all calls of programs with callbacks."""
        nonlocal has_asked_backend
        # TPU hosts find one another without jax.distributed.
        if not has_asked_backend and jax.process_count() > 1:
            rank.join(JAX, jax.process_index(), jax.process_count())
        has_asked_backend = True
        finder.note_call(executable.name.rstrip(")").rpartition("(")[2])

    first_name = None

    def note_marked_step(_: Any, name: str = "", **__: Any) -> None:
        """Evaluation may have a marker of its own."""
        nonlocal first_name
        finder.is_overruled = True
        if first_name is None or (name.startswith("train") and not first_name.startswith("train")):
            first_name = name
        if name == first_name:
            rank.step(JAX, ("marker", name))

    with optional("counting JAX's launches"):
        api = jax._src.api
        ours = guarded("counting JAX's launches", note_fast_call)
        api._post_hook_state = _SharedPostHook(api._post_hook_state, ours)
    with optional("counting JAX's first launches"):
        surround(jax._src.interpreters.pxla.ExecuteReplicated, "__call__", after=note_slow_call)
    with optional("JAX's step markers"):
        surround(jax.profiler.StepTraceAnnotation, "__init__", before=note_marked_step)


def _watch_waits(jax: Any) -> None:
    array = jax._src.array.ArrayImpl
    array.block_until_ready = timed_as_results(array.block_until_ready)
    array._value = property(timed_as_results(array._value.fget))
    jax.block_until_ready = timed_as_results(jax.block_until_ready)


def _watch_compiles(jax: Any) -> None:
    def only_compiles(action: Callable[[], None]) -> Callable[..., None]:
        def listen(event: str, *_: Any, **__: Any) -> None:
            if event.startswith(COMPILE_EVENTS):
                action()

        return guarded("timing JAX's compiles", listen)

    # JAX reports a stage's start time as a scalar.
    jax.monitoring.register_scalar_listener(only_compiles(rank.begin_compile))
    jax.monitoring.register_event_duration_secs_listener(only_compiles(rank.end_compile))


def _begin_joining(
    _: Any,
    coordinator_address: Any = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    *__: Any,
    **___: Any,
) -> None:
    rank.join(JAX, process_id, num_processes)


def _end_joining(state: Any, *_: Any, **__: Any) -> None:
    rank.join(JAX, state.process_id, state.num_processes)


def patch(jax: Any) -> None:
    # The public start_server allows only one server, which the job may want for itself.
    server.port_openers[JAX] = lambda port: jax._src.lib._profiler.start_server(port)
    rank.register(JAX)
    _watch_steps(jax)
    with optional("timing JAX's waits"):
        _watch_waits(jax)
    with optional("timing JAX's compiles"):
        _watch_compiles(jax)
    with optional("JAX's rank numbers"):
        surround(jax._src.distributed.State, "initialize", _begin_joining, _end_joining)
