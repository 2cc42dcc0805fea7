"""Python imports this at start-up, because `podprof run` puts its folder first in PYTHONPATH."""

import os
import sys


def _start_agent() -> None:
    try:
        import podprof_agent

        podprof_agent.start()
    except Exception as error:
        print(f"podprof: warning: the agent cannot start: {error!r}", file=sys.stderr)


def _give_way() -> None:
    """Leaves sys.path as the job expects it, and imports the sitecustomize that this one hid."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


# A job may call the system's own tools, whose Python can be much older than the job's.
if sys.hexversion >= 0x03080000:
    _start_agent()
_give_way()
