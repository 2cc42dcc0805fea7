"""How soon `podprof view` shows a timeline, beside xprof-rs. See docs/performance.md."""

import json
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import time

import bench_inputs as inputs
import benchmark
import view_client
import xprof_rs
from benchmark import MB, NAMES, figure, ratios, spread, warm
from podprof import BINARY, ROOT

sys.path.append(str(ROOT / "tests/report"))

from browser import Browser

ROUNDS, ZOOMS = 3, 40
TO_90_MB = {"tensorflow": 10, "jax": 12, "gpu": 9, "tpu": 10}  # times the length of an original
COLUMNS = 1600
# What XProf's page asks for by default, and the compact format of its newer viewer.
FORMATS = {"JSON": {"resolution": 8000}, "protobuf": {"resolution": 8000, "format": "pb"}}


def seconds(action, *args, **options):
    start = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - start


def host_of(file):
    return file.name.removesuffix(".xplane.pb")


def open_host(server, file):
    """The query for all the host's rows, and the range of its events."""
    query = {"run": ".", "host": host_of(file)}
    listed = server.ask("tracks", **query)
    query |= {"rows": view_client.row_ranges(listed["tracks"]), "columns": COLUMNS}
    return query, listed["startMs"], listed["endMs"]


def get_slices(server, query, start, end):
    status, body = server.get("/api/slices", **query, start=start, end=end)
    assert status == 200, body


def our_first_timeline(files):
    """The seconds until the pod timeline has arrived, and until one host's events have too."""
    with view_client.serving(files[0].parent) as server:
        start = time.perf_counter()
        _, report = server.get("/api/report", run=".")
        pod = time.perf_counter() - start
        get_slices(server, *open_host(server, files[0]))
        events = time.perf_counter() - start
    report = json.loads(report)
    assert len(report["hosts"]) == len(files) and report["timeline"]["strips"]
    return pod, events


def their_first_timeline(files, options):
    names = {"hosts" if len(files) > 1 else "host": ",".join(map(host_of, files))}
    with xprof_rs.serving(files) as ask:
        return seconds(ask, "trace_viewer@", **names, **options)


def first_timelines(report, title, target, files_of):
    columns = ["Input", "Pod timeline", "With a host's events"]
    columns += [
        column for name in FORMATS for column in (f"xprof-rs, {name}", "Sooner by", "Target")
    ]
    report.table(title, *columns)
    for kind in inputs.KINDS:
        files = files_of(kind)
        warm(files)
        rounds = [
            (
                *our_first_timeline(files),
                *(their_first_timeline(files, o) for o in FORMATS.values()),
            )
            for _ in range(ROUNDS)
        ]
        pod, events, *peers = zip(*rounds, strict=True)
        size = sum(file.stat().st_size for file in files) / MB
        cells = [f"{NAMES[kind]}, {size:.0f} MB", spread(pod, " s"), spread(events, " s")]
        for theirs in peers:
            gains = ratios(theirs, pod)
            cells += [spread(theirs, " s"), spread(gains, "×"), report.at_least(gains, target, "×")]
        report.row(*cells)


def one_trace(report):
    first_timelines(
        report, "One long trace", 3, lambda kind: [inputs.long_trace(kind, TO_90_MB[kind])]
    )


def sixteen_hosts(report):
    first_timelines(report, "16 hosts", 10, lambda kind: inputs.hosts(kind, 16))


def zooming(report):
    columns = "Input", "`view`", *(f"xprof-rs, {name}" for name in FORMATS), "Target"
    report.table(f"Zooming to {ZOOMS} new ranges, from a half to 1/10,000 of the trace", *columns)
    for kind in inputs.KINDS:
        file, chance = inputs.long_trace(kind, TO_90_MB[kind]), random.Random(1)
        ours, theirs = [], {name: [] for name in FORMATS}
        with view_client.serving(file.parent) as server, xprof_rs.serving([file]) as ask:
            query, first, last = open_host(server, file)
            ask("trace_viewer@", host=host_of(file), **FORMATS["JSON"])
            for _ in range(ZOOMS):
                length = (last - first) / 2 / 5000 ** chance.random()
                start = chance.uniform(first, last - length)
                ours.append(1e3 * seconds(get_slices, server, query, start, start + length))
                window = {"start_time_ms": start, "end_time_ms": start + length}
                for name, options in FORMATS.items():
                    taken = seconds(ask, "trace_viewer@", host=host_of(file), **window, **options)
                    theirs[name].append(1e3 * taken)
        fastest = min(map(statistics.median, theirs.values()))
        report.row(
            NAMES[kind],
            *(spread(times, " ms") for times in (ours, *theirs.values())),
            report.target(f"≤ {figure(fastest)} ms", statistics.median(ours) <= fastest),
        )


def draw(browser, address):
    browser.open(address)
    browser.wait_for("#pod-lanes .labels button")
    browser.wait_for_paint()


def large_page(report):
    report.table("The page of a merged run, in Chromium", "Pod", "Report", "Drawn after", "Target")
    with tempfile.TemporaryDirectory(dir=benchmark.CACHE) as scratch:
        (run,) = inputs.copied_summaries(
            inputs.originals("gpu"), 4096, pathlib.Path(scratch, "run")
        )
        benchmark.timed(BINARY, "merge", run, "--out", run / "podprof")
        browser, times = Browser(pathlib.Path(scratch, "chromium")), []
        for _ in range(ROUNDS):
            with view_client.serving(run) as server:
                times.append(seconds(draw, browser, server.address))
                browser.leave()
        browser.close()
        size = f"{(run / 'podprof/report.html').stat().st_size / MB:.1f} MB"
    report.row("4,096 hosts of 8 GPUs", size, spread(times, " s"), report.at_most(times, 2, " s"))


SECTIONS = {"trace": one_trace, "hosts": sixteen_hosts, "zoom": zooming, "large": large_page}


def main():
    sections = benchmark.chosen_sections("view", __doc__, SECTIONS)
    subprocess.run([ROOT / "dev", "need", "chromium"], check=True)
    benchmark.isolate("xprof-rs")
    benchmark.CACHE.mkdir(parents=True, exist_ok=True)
    report = benchmark.Report()
    for name in sections:
        SECTIONS[name](report)
    report.finish()


main()
