"""The parts of `./dev bench scale` about stalls and long use. Each gives (name, figure, target)s,
where a figure must be under its target."""

import json
import shutil
import statistics
import time

from pod import statuses
from stalls import NameServer, stalling

STALLED_HOSTS, STALLED_CAPTURES = 16, 5
STORED_RUNS = 10_000
REPEATED_HOSTS, REPEATED_CAPTURES = 48, 500


def last_start_ns(log):
    events = map(json.loads, log.read_text().splitlines())
    return [event["time_ns"] for event in events if event["event"] == "start"][-1]


def stalls(pod):
    """Every name lookup takes 5 s, and every sync of the collector and the workers 2 s."""
    address, port = pod.endpoint.split(":")
    logs = [pod.directory / f"node{i}.starts" for i in range(STALLED_HOSTS)]
    with NameServer(pod.directory, {"head.test": [address], "job.test": [address]}, delay_s=5):
        pod.start_collector(prefix=stalling(sync_s=2))
        for i, log in enumerate(logs):
            target = pod.start_targets("--log", log).addresses[0].replace(address, "job.test")
            site = "--collector", f"head.test:{port}"
            pod.start_worker(f"node{i}", target, *site, prefix=stalling(sync_s=2))
        named, spreads = 0, []
        for _ in range(STALLED_CAPTURES):
            capture = pod.begin("capture", "--expect", len(logs), "--duration", "500ms")
            traces = json.loads(capture.communicate()[0])["traces"]
            named += len(logs) - sum(t["status"] == "stored" and not t["cause"] for t in traces)
            starts = list(map(last_start_ns, logs))
            spreads.append((max(starts) - min(starts)) / 1e6)
    print("spreads of the starts under stalls, ms:", *(f"{spread:.2f}" for spread in spreads))
    return [
        ("healthy hosts named under stalls", named, 1),
        ("the median spread of their starts, ms", statistics.median(spreads), 1),
    ]


def seconds_to_first_answer(pod):
    began = time.monotonic()
    pod.start_collector()
    pod.hosts()
    seconds = time.monotonic() - began
    pod.collector.stop()
    return seconds


def stored(pod):
    """From starting the collector to the answer of `podprof hosts`."""
    empty = statistics.median(seconds_to_first_answer(pod) for _ in range(7))
    pod.start_collector()
    pod.start_hosts(8)
    pod.capture("--expect", 8, "--run", "first")
    for process in *pod.workers.values(), pod.collector:
        process.stop()
    for i in range(1, STORED_RUNS):
        results = pod.run_dir(f"run{i}") / "podprof"
        results.mkdir(parents=True)
        shutil.copy(pod.run_dir("first") / "podprof/manifest.json", results)
    full = statistics.median(seconds_to_first_answer(pod) for _ in range(7))
    print(f"first answer: {1e3 * empty:.0f} ms when empty, {1e3 * full:.0f} ms with the runs")
    return [(f"the first answer with {STORED_RUNS:,} runs, over that with none", full / empty, 2)]


def repeated(pod):
    pod.start_collector("--keep-size", "100M")
    pod.start_hosts(REPEATED_HOSTS)
    short = 0
    for _ in range(REPEATED_CAPTURES):
        receipt = pod.capture("--expect", REPEATED_HOSTS)
        results = json.loads((pod.run_dir(receipt["run"]) / "podprof/op_stats.json").read_text())
        hosts = len(results["runEnvironment"]["hostnames"]), len(statuses(receipt))
        short += hosts != (REPEATED_HOSTS, REPEATED_HOSTS)
    return [(f"captures of {REPEATED_CAPTURES} whose results lack a host", short, 1)]


SECTIONS = {"stalls": stalls, "stored": stored, "repeated": repeated}
