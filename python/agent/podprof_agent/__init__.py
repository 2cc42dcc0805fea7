"""What `podprof run` injects into a job, to make its ranks capturable and to record their steps.

It runs in the job's own Python, so it keeps to the standard library of Python 3.8. Every process of
the job imports this file; the others are imported only after the module that they patch."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

JOB_DIR = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))

# Once the job has imported the key, this function of this module is called.
PATCHES = {
    "jax": ("jax_hooks", "patch"),
    "tensorflow": ("tensorflow_hooks", "patch"),
    "torch": ("torch_hooks", "patch"),
    "torch._dynamo": ("torch_hooks", "patch_compiler"),
    "torch.distributed.launcher.api": ("torch_hooks", "patch_launcher"),
    "subprocess": ("child_exits", "patch_subprocess"),
    "multiprocessing.popen_fork": ("child_exits", "patch_multiprocessing"),
}


def warn_once(what: str, error: BaseException) -> None:
    """Of all the job's processes on this host, only the first to meet a failure speaks."""
    try:
        os.mkdir(os.path.join(JOB_DIR, "warned of " + what))
    except (FileExistsError, FileNotFoundError):
        return
    except OSError:
        pass
    message = f"podprof: warning: the agent goes on without {what}: {error!r}\n"
    try:
        os.write(2, message.encode(errors="replace"))
    except OSError:
        pass


def _patch(module: ModuleType, name: str) -> None:
    try:
        file, function = PATCHES[name]
        getattr(__import__(f"{__name__}.{file}", fromlist=[function]), function)(module)
    except Exception as error:
        warn_once(f"its hooks in {name}", error)


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _patch(sys.modules.get(self._spec.name, module), self._spec.name)


class _Finder:
    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another tool's finder may ask all the others in turn, as this one does.
        if name not in PATCHES or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _PatchingLoader(spec)
                    return spec  # type: ignore[no-any-return]
            return None
        finally:
            self._finding.discard(name)


def start() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    for name in PATCHES.keys() & sys.modules.keys():
        _patch(sys.modules[name], name)
