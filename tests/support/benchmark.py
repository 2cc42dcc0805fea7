"""What the benchmarks share: isolation, timing of processes, and tables in Markdown."""

import argparse
import contextlib
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from jobs import python_of
from podprof import ROOT

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache"))
CACHE /= "podprof/bench"
JOBS = ROOT / "tests/bench/jobs"
MB = 1e6
NAMES = {"tensorflow": "TensorFlow", "jax": "JAX", "gpu": "GPU", "tpu": "TPU"}


def isolate(*more):
    """Installs the frameworks, then starts this script again with no network but loopback."""
    if "PODPROF_BENCH_ISOLATED" in os.environ:
        return
    for name in "jax", "tensorflow", *more:
        subprocess.run([ROOT / "dev", "venv", name], check=True, stdout=subprocess.DEVNULL)
    wrapper = ROOT / "tests/frameworks/isolated.sh"
    quiet = {"PODPROF_BENCH_ISOLATED": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    os.execve(wrapper, [wrapper, sys.executable, *sys.argv], os.environ | quiet)


def chosen_sections(name, description, sections):
    """Those that the command line names, or all."""
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    chosen = parser.parse_args().sections or sections
    if unknown := [section for section in chosen if section not in sections]:
        parser.error(f"no section named {unknown[0]}; choose from {', '.join(sections)}")
    return chosen


def warm(traces):
    """Brings the files into the page cache."""
    subprocess.run(["cat", os.devnull, *traces], stdout=subprocess.DEVNULL, check=True)


def progress(text):
    print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def server(environment, script):
    """Starts a script that answers lines of JSON, and yields a function that asks it."""
    command = [python_of(environment), JOBS / script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, **pipes, stderr=log) as process,
    ):

        def ask(**request):
            process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
            process.stdin.flush()
            answer = process.stdout.readline()
            assert answer, f"{script} ended:\n{pathlib.Path(log.name).read_text()[-3000:]}"
            return json.loads(answer)

        yield ask


class Cost(NamedTuple):
    wall: float
    cpu: float
    kernel: float  # a part of `cpu`


def timed(*command):
    """The seconds that a whole process takes."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{command[:3]} ended with {process.returncode}"
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_stime)


def cpu_seconds(process):
    """Of all its threads, past and present, without its children."""
    process_clock = (~process.pid << 3) | 2  # as clock_getcpuclockid() makes it
    return time.clock_gettime(process_clock)


def peak_memory(*command):
    """The most anonymous memory that a process held, in bytes.

    The kernel's own high-water mark counts mapped files too, so this watches without a pause.
    """
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    peak_kib = 0
    with open(f"/proc/{process.pid}/status", "rb", buffering=0) as status:
        while process.poll() is None:
            _, found, rest = os.pread(status.fileno(), 4096, 0).partition(b"RssAnon:")
            peak_kib = max(peak_kib, int(rest.split(None, 1)[0]) if found else 0)
    assert process.returncode == 0, f"{command[:3]} ended with {process.returncode}"
    return peak_kib * 1024


def figure(value):
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def spread(values, unit=""):
    """The median, and the least and the most."""
    low, middle, high = (figure(pick(values)) for pick in (min, statistics.median, max))
    return f"{middle}{unit} ({low} to {high})" if len(values) > 1 else f"{middle}{unit}"


def ratios(above, below):
    return [a / b for a, b in zip(above, below, strict=True)]


class Report:
    """Prints tables row by row, and remembers whether every target was met."""

    def __init__(self):
        self.missed = 0

    def table(self, title, *columns):
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    def target(self, text, met):
        self.missed += not met
        return f"{text}: {'met' if met else '**missed**'}"

    def at_most(self, values, limit, unit=""):
        return self.target(f"≤ {limit:,g}{unit}", statistics.median(values) <= limit)

    def at_least(self, values, limit, unit=""):
        return self.target(f"≥ {limit:,g}{unit}", statistics.median(values) >= limit)

    def finish(self):
        sys.exit(f"\nTargets missed: {self.missed}" if self.missed else 0)
