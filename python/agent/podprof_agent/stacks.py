"""Samples this process's threads where py-spy cannot, in py-spy's format (speedscope)."""

from __future__ import annotations

import os
import sys
import threading
import time
from types import FrameType
from typing import Any


def sample_stacks(seconds: int, rate: int) -> dict[str, Any]:
    frames: dict[tuple[str, str, int], int] = {}
    profiles: dict[str, dict[str, Any]] = {}

    def outermost_first(frame: FrameType | None) -> list[int]:
        stack = []
        while frame:
            key = frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno or 0
            stack.append(frames.setdefault(key, len(frames)))
            frame = frame.f_back
        return stack[::-1]

    last = time.monotonic()
    end = last + seconds
    while last < end:
        time.sleep(1 / rate)
        now = time.monotonic()
        current = sys._current_frames()
        for thread in threading.enumerate():
            name = f'Process {os.getpid()} Thread {thread.native_id} "{thread.name}"'
            profile = profiles.setdefault(name, {"name": name, "samples": [], "weights": []})
            profile["samples"].append(outermost_first(current.get(thread.ident or 0)))
            # A thread that keeps the GIL delays this sample, which then stands for all that time.
            profile["weights"].append(now - last)
        del current  # frames keep the job's arrays alive
        last = now
    shared = [{"name": name, "file": file, "line": line} for name, file, line in frames]
    return {"shared": {"frames": shared}, "profiles": list(profiles.values())}
