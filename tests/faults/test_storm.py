"""Two hundred random kills and cuts, while captures run. PODPROF_SEED picks another series."""

import collections
import contextlib
import json
import os
import random
import threading
import time

import podprof

ROUNDS, FAULTS_PER_ROUND = 20, 10
LONGEST_PAUSE_S = 0.2
LOSS_PERCENT = 1


@contextlib.contextmanager
def watching_spools(pod):
    """Gathers (run, host) for every trace that is seen in a spool."""
    seen, stop = set(), threading.Event()

    def watch():
        while not stop.wait(0.01):
            for entry in pod.spooled():
                with contextlib.suppress(FileNotFoundError):
                    run = json.loads(entry.read_text())["report"]["id"]["run"]
                    seen.add((run, entry.parents[1].name))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()


def strike(pod, choices, cut, runs):
    kind = choices.choices(["worker", "collector", "cut"], [4, 2, 4])[0]
    name = choices.choice([name for name in pod.machines if name not in cut])
    if kind == "cut":
        pod.machines[name].lose(100)
        cut.append(name)
        if len(cut) > 2:
            pod.machines[cut.pop(0)].lose(LOSS_PERCENT)
        return kind
    victim = pod.collector if kind == "collector" else pod.workers[name]
    assert victim.poll() is None, victim.said()
    victim.crash()
    for run in runs[-3:]:
        pod.stored(run)
        pod.manifest(run)
    pod.restart(victim)
    return kind


def settled(pod, runs):
    manifests = [pod.manifest(run) for run in runs]
    return all(
        manifest["state"] != "capturing" and not any(t["awaited"] for t in manifest["traces"])
        for manifest in manifests
    )


def test_no_spooled_trace_is_lost_or_corrupted(pod):
    seed = int(os.environ.get("PODPROF_SEED", 1))
    choices = random.Random(seed)
    pod.start_collector("--upload-rate", "6M")
    pod.start_hosts(len(pod.machines))
    runs, faults = [], collections.Counter()
    with watching_spools(pod) as spooled:
        for _ in range(ROUNDS):
            runs.append(f"run{len(runs)}")
            arguments = ["--run", runs[-1], "--duration", "50ms", "--expect", len(pod.machines)]
            capture = None
            while not pod.manifest(runs[-1]):
                if not capture or capture.poll() is not None:
                    assert not capture or "busy" in capture.said(), capture.said()
                    capture = pod.begin("capture", *arguments)
                time.sleep(0.05)
            cut = []
            for _ in range(FAULTS_PER_ROUND):
                time.sleep(choices.uniform(0, LONGEST_PAUSE_S))
                faults[strike(pod, choices, cut, runs)] += 1
            for name in cut:
                pod.machines[name].lose(LOSS_PERCENT)
        podprof.wait_for(lambda: settled(pod, runs) and not pod.spooled(), "the end", timeout=120)

    stored = {(run, name) for run in runs for name in pod.stored(run)}
    assert spooled <= stored
    for run in runs:
        for trace in pod.manifest(run)["traces"]:
            assert (trace["status"] == "stored") == ((run, trace["name"]) in stored)
            assert trace["status"] == "stored" or trace["cause"]
    assert len(spooled) >= ROUNDS and faults.total() == 200
    print(
        f"seed {seed}, faults {dict(faults)}: {len(spooled)} traces seen in a spool, {len(stored)} "
        f"stored intact, {ROUNDS * len(pod.machines) - len(stored)} named as missing"
    )
