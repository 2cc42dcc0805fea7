"""The memory that a rank shares with its worker. proto/beats.h describes it."""

from __future__ import annotations

import fcntl
import mmap
import os
import struct

from . import JOB_DIR

MAGIC = int.from_bytes(b"podbeat1", "little")

# The header's fields, each a 64-bit number.
(
    FIELD_MAGIC,
    PID,
    ROLE,
    FRAMEWORK,
    RANK,
    WORLD_SIZE,
    THREAD_ID,
    PORT,
    CAPTURE_MAY_CRASH,
    STARTED_AT,
    ACTIVE_AT,
    ACTIVITY,
    COMPILING_SINCE,
    STEPS,
    FIRST_COMPARABLE_STEP,
    ENDING,
    ENDED_AT,
    ANCESTORS,
) = range(18)
MAX_ANCESTORS = 14
HEADER_BYTES = 8 * (ANCESTORS + MAX_ANCESTORS)
TEXT_BYTES = 512
BEAT = struct.Struct("6q")
BEATS = 1024
FIRST_BEAT = HEADER_BYTES + 2 * TEXT_BYTES
SIZE = FIRST_BEAT + BEATS * BEAT.size

LAUNCHER, IMPORTED, STEPPING, JOINED = range(4)  # roles
TENSORFLOW, JAX, PYTORCH = range(1, 4)  # a process that steps in several belongs to the last
RUNNING, INPUT, RESULTS = range(3)  # activities
EXITING, RAISED, INTERRUPTED = range(1, 4)  # endings


def share() -> mmap.mmap:
    """The file has no name, so nobody can cut it short, which would kill us with SIGBUS. It is in
    memory, because a write to a mapped file can wait for a busy disk."""
    path = f"/dev/shm/podprof-{os.urandom(8).hex()}"
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    os.unlink(path)
    try:
        os.posix_fallocate(file, 0, SIZE)
        memory = mmap.mmap(file, SIZE)
        fcntl.lockf(file, fcntl.LOCK_EX)
        link = f"{JOB_DIR}/ranks/{os.getpid()}"
        for left_over in filter(os.path.lexists, (link, link + ".exit", link + ".socket")):
            os.unlink(left_over)
        os.symlink(f"/proc/{os.getpid()}/fd/{file}", link)
    except OSError:
        os.close(file)
        raise
    return memory


def write_text(memory: mmap.mmap | bytearray, index: int, text: str) -> None:
    start = HEADER_BYTES + index * TEXT_BYTES
    encoded = text.encode(errors="replace")[: TEXT_BYTES - 1]
    memory[start : start + TEXT_BYTES] = encoded.ljust(TEXT_BYTES, b"\0")
