"""Usage: SCRIPT FILE BYTES. Records as many steps of a job as give a trace of about BYTES."""

import pathlib
import sys
import tempfile

TRIAL_STEPS = 10, 30


def main(step, profile):
    """`step(number)` trains, and `profile(directory)` is a context that records."""

    def record(steps):
        with tempfile.TemporaryDirectory() as scratch:
            with profile(scratch):
                for number in range(steps):
                    step(number)
            return next(pathlib.Path(scratch).rglob("*.xplane.pb")).read_bytes()

    path, size = pathlib.Path(sys.argv[1]), int(sys.argv[2])
    for number in range(5):
        step(number)
    few, more = TRIAL_STEPS
    small, large = len(record(few)), len(record(more))
    steps = few + round((size - small) * (more - few) / (large - small))
    path.write_bytes(record(steps))
