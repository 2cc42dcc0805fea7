"""Converts a timeline of ByteDance's "what-if" data set into one GPU trace for each worker.

A record of communication covers only the transfer. A GPU's kernel also covers the wait for its
peer, so each call here begins when the worker's last compute or collective ended.
"""

import collections
import gzip
import json
import re

from xspace import Ref, Space, Unsigned

PS_PER_US = 1_000_000
EPOCH_NS = 1_750_000_000_000_000_000
# The stage at the other end, as a distance from this one.
PEERS = {"forward-send": 1, "forward-recv": -1, "backward-send": -1, "backward-recv": 1}


def close_gaps(records):
    """The steps are samples that were laid out with gaps, which the job did not have."""
    steps = collections.defaultdict(list)
    for record in records:
        steps[record["args"]["step"]].append(record)
    now = 1000
    for step in steps.values():
        shift = now - min(record["ts"] for record in step)
        for record in step:
            record["ts"] += shift
        now = max(record["ts"] + record["dur"] for record in step)


def records_by_worker(path):
    """{(replica, stage): [record]}, by rising end."""
    timeline = json.loads(gzip.decompress(path.read_bytes()))
    events = timeline["traceEvents"] if isinstance(timeline, dict) else timeline
    stages = {
        (event["pid"], event["tid"]): int(re.match(r"PP rank (\d+)", event["args"]["name"])[1])
        for event in events
        if event["name"] == "thread_name"
    }
    records = sorted((e for e in events if e["ph"] == "X"), key=lambda e: e["ts"] + e["dur"])
    close_gaps(records)
    workers = collections.defaultdict(list)
    for record in records:
        workers[record["pid"], stages[record["pid"], record["tid"]]].append(record)
    return workers


def channel(name, replica, stage):
    """A name that only the workers who meet in this call share, or None for compute."""
    if name in PEERS:
        return f"{name.partition('-')[0]}.{replica}.{min(stage, stage + PEERS[name])}"
    return {
        "params-all-gather": f"{name}.{stage}",
        "grads-reduce-scatter": f"{name}.{stage}",
        # The data does not say who takes part in these.
        "layernorm-grads-all-reduce": name,
        "embedding-grads-all-reduce": name,
        "optimizer-clip-main-grad": name,
    }.get(name)


def convert_worker(records, replica, stage):
    space = Space(f"replica{replica}-stage{stage}")
    host = space.plane("/host:CPU").line(1, "python")
    device = space.plane("/device:GPU:0")
    steps, streams = collections.defaultdict(list), {}
    for record in records:
        steps[record["args"]["step"]].append(record)
    launch = free = 0
    # The data has no host events, so the host queues everything before the first kernel.
    for number, step in enumerate(steps.values()):
        queued = number * PS_PER_US
        host.add("train", queued, queued + PS_PER_US, step_num=number, _r=1)
        for position, record in enumerate(step):
            name, start = record["name"], round(record["ts"] * PS_PER_US)
            end = start + round(record["dur"] * PS_PER_US)
            op = channel(name, replica, stage)
            launch += 1
            link = {"correlation_id": Unsigned(launch)}
            host.add("cuLaunchKernel", queued + position, queued + position + 1, **link)
            stream = streams.setdefault(name if op else "", len(streams) + 1)
            device.line(stream, f"Stream #{stream}").add(
                "ncclDevKernel_Generic" if op else name, min(start, free) if op and free else start,
                end, hlo_op=Ref(op or name), hlo_module=Ref("train_step"), **link,
            )  # fmt: skip
            free = free if name in PEERS else end
    space.plane("Task Environment", profile_start_time=Unsigned(EPOCH_NS))
    return space


def convert(path, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for (replica, stage), records in records_by_worker(path).items():
        space = convert_worker(records, replica, stage)
        space.write(directory / f"replica{replica}-stage{stage}.xplane.pb")
    return directory
