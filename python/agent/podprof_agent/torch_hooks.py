"""Steps, waits and compiles of PyTorch. Its captures need no hook: Kineto polls the worker."""

from __future__ import annotations

import sys
from typing import Any

from .beats import PYTORCH, STEPS
from .hooks import guarded, optional, surround, timed_as_input, timed_as_results
from .rank import rank

# An optimizer gives way to another that has stepped this often since it last did.
STEPS_TO_TAKE_OVER = 100


def _note_group(torch: Any) -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        rank.join(PYTORCH, torch.distributed.get_rank(), torch.distributed.get_world_size())


def _watch_steps(torch: Any) -> None:
    """A job may have several optimizers, or one that wraps another. The first counts the steps."""
    counting = 0
    others: dict[int, int] = {}

    def note_step(optimizer: Any, *_: Any) -> None:
        nonlocal counting
        key = id(optimizer)
        others[key] = others.get(key, 0) + 1
        if not rank.fields[STEPS] or (key != counting and others[key] > STEPS_TO_TAKE_OVER):
            counting = key
            _note_group(torch)
        if key == counting:
            others.clear()
            rank.step(PYTORCH, key)
        else:
            rank.note_activity()

    hook = torch._disable_dynamo(guarded("counting PyTorch's steps", note_step))
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(hook)


def _watch_joining(torch: Any) -> None:
    def begin(*_: Any, **options: Any) -> None:
        rank.join(PYTORCH, options.get("rank"), options.get("world_size"))

    if torch.distributed.is_available():
        surround(
            torch.distributed, "init_process_group", begin, lambda *_, **__: _note_group(torch)
        )


def patch(torch: Any) -> None:
    rank.register(PYTORCH)
    with optional("counting PyTorch's steps"):
        _watch_steps(torch)
    with optional("timing the DataLoader"):
        iterator = torch.utils.data.dataloader._BaseDataLoaderIter
        iterator.__next__ = timed_as_input(iterator.__next__)
    with optional("timing the backward pass"):
        torch.autograd._engine_run_backward = timed_as_results(torch.autograd._engine_run_backward)
    with optional("PyTorch's rank numbers"):
        _watch_joining(torch)


def patch_compiler(dynamo: Any) -> None:
    # Otherwise it would compile our hooks when a compiled function reaches one.
    dynamo.trace_rules.add(sys.modules[__package__])
    dynamo.callback_handler.register_start_callback(guarded("timing compiles", rank.begin_compile))
    dynamo.callback_handler.register_end_callback(guarded("timing compiles", rank.end_compile))


def patch_launcher(launcher: Any) -> None:
    surround(launcher, "launch_agent", before=lambda *_, **__: rank.resign())
