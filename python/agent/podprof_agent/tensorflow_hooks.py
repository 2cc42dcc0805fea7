"""Steps, waits, compiles and the profiler's port of TensorFlow, which cover Keras."""

from __future__ import annotations

import functools
import importlib
import json
import os
from typing import Any

from . import server
from .beats import CAPTURE_MAY_CRASH, TENSORFLOW
from .hooks import StepFinder, guarded, optional, surround, timed_as_input
from .rank import rank

FIRST_SAFE_VERSION = (2, 22)


def _module(name: str) -> Any:
    return importlib.import_module("tensorflow.python." + name)


def _join(*_: Any, **__: Any) -> None:
    config = json.loads(os.environ.get("TF_CONFIG") or "{}")
    cluster, task = config.get("cluster", {}), config.get("task", {})
    chiefs = len(cluster.get("chief", []))
    if task.get("type") in ("chief", "worker"):
        number = int(task["index"]) + (chiefs if task["type"] == "worker" else 0)
        rank.join(TENSORFLOW, number, chiefs + len(cluster.get("worker", [])))


def _watch_steps(tensorflow: Any) -> None:
    finder = StepFinder(TENSORFLOW)
    function_type = _module("eager.polymorphic_function.polymorphic_function").Function
    call = function_type.__call__
    has_run = "_podprof_has_run"

    def begin(function: Any) -> bool:
        """A first call traces and compiles."""
        is_first = has_run not in vars(function)
        if is_first:
            setattr(function, has_run, True)
            rank.begin_compile()
        return is_first

    def end(function: Any, is_first: bool) -> None:
        if is_first:
            rank.end_compile()
        if tensorflow.executing_eagerly():
            finder.note_call(f"{function._name} {id(function)}")

    begin, end = (guarded("counting TensorFlow's calls", hook) for hook in (begin, end))

    @functools.wraps(call)
    def hooked(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_first = begin(function)
        try:
            return call(function, *args, **kwargs)
        finally:
            end(function, is_first)

    function_type.__call__ = hooked


def patch(tensorflow: Any) -> None:
    # Its server cannot be stopped, so all captures share the first.
    server.port_openers[TENSORFLOW] = lambda port: tensorflow.profiler.experimental.server.start(
        port
    )
    rank.register(TENSORFLOW)
    version = tuple(int(part) for part in tensorflow.__version__.split(".")[:2])
    rank.fields[CAPTURE_MAY_CRASH] = version < FIRST_SAFE_VERSION
    with optional("counting TensorFlow's calls"):
        _watch_steps(tensorflow)
    with optional("timing tf.data"):
        iterator = _module("data.ops.iterator_ops").OwnedIterator
        iterator.__next__ = timed_as_input(iterator.__next__)
    with optional("TensorFlow's rank numbers"):
        extended = _module("distribute.collective_all_reduce_strategy").CollectiveAllReduceExtended
        surround(extended, "_initialize_multi_worker", before=_join)
