"""Only its parent learns how a rank ended, so launchers such as torchrun pass that on."""

from __future__ import annotations

import os

from . import JOB_DIR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _note(process: Any) -> None:
    """Writes ranks/PID.exit, as proto/beats.h describes it."""
    try:
        link = f"{JOB_DIR}/ranks/{process.pid}"
        if process.returncode is not None and os.path.islink(link):
            os.symlink(str(process.returncode), link + ".exit")
    except Exception:  # it is written already, or the interpreter is shutting down
        pass


def _note_after(owner: Any, name: str) -> None:
    method = getattr(owner, name)

    def noting_exit(process: Any, *args: Any, _note: Any = _note, **kwargs: Any) -> Any:
        result = method(process, *args, **kwargs)
        _note(process)
        return result

    setattr(owner, name, noting_exit)


def patch_subprocess(subprocess: Any) -> None:
    _note_after(subprocess.Popen, "_handle_exitstatus")


def patch_multiprocessing(popen_fork: Any) -> None:
    _note_after(popen_fork.Popen, "poll")
