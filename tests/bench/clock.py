"""How closely 16 hosts start when their clocks are seconds apart and drift, and whether the true
offset lies within the reported bound, also over a slow and lopsided link.

Each worker and its target run under libfaketime, whose settings give the true times.
"""

import asyncio
import glob
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time

import podprof
from pod import Pod

HOSTS = 16
MAX_OFFSET_S = 8
MAX_DRIFT = 100e-6
DELAYS_S = 0.030, 0.005  # towards the collector, and back
JITTER_S = 0.002


class SlowLink:
    """A relay on loopback that holds data back, for longer in one direction than in the other."""

    def __init__(self, endpoint):
        self.far_end = endpoint.split(":")
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.relay, "127.0.0.1", 0))
        self.endpoint = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def relay(self, near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection(*self.far_end)
        ways = zip((near_reader, far_reader), (far_writer, near_writer), DELAYS_S, strict=True)
        await asyncio.gather(*(self.carry(*way) for way in ways), return_exceptions=True)

    @staticmethod
    async def carry(reader, writer, delay):
        loop, due = asyncio.get_running_loop(), 0
        while data := await reader.read(1 << 16):
            due = max(due + 1e-6, loop.time() + delay + random.uniform(0, JITTER_S))
            loop.call_at(due, writer.write, data)


class Host:
    def __init__(self, pod, name, endpoint, choices):
        offset_s = choices.randint(-MAX_OFFSET_S, MAX_OFFSET_S)
        self.drift = round(choices.uniform(-MAX_DRIFT, MAX_DRIFT), 9)
        self.first_offset = offset_s * 10**9
        self.log = pod.directory / f"{name}.starts"
        [library] = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        fake = ["env", f"LD_PRELOAD={library}", f"FAKETIME={offset_s:+} x{1 + self.drift:.9f}"]
        # Drift counts from each process's start. Being 20 ms off about that costs 2 microseconds.
        self.epoch = time.time_ns()
        target = pod.start_targets("--log", self.log, prefix=fake)
        pod.start_worker(name, target.addresses, "--collector", endpoint, prefix=fake)

    def offset_at(self, true_ns):
        return self.first_offset + round((true_ns - self.epoch) * self.drift)

    def last_start(self):
        """In true time."""
        events = map(json.loads, self.log.read_text().splitlines())
        shown = [event["time_ns"] for event in events if event["event"] == "start"][-1]
        return shown - self.offset_at(shown - self.first_offset)


def measure(title, captures, slow):
    """Gives the spreads of the starts in ms, and how often the truth was outside the bound."""
    choices, spreads, bounds, errors = random.Random(1), [], [], []
    with tempfile.TemporaryDirectory() as directory, Pod(directory, keys=True) as pod:
        pod.start_collector()
        endpoint = SlowLink(pod.endpoint).endpoint if slow else pod.endpoint
        hosts = {f"n{i}": Host(pod, f"n{i}", endpoint, choices) for i in range(HOSTS)}
        for _ in range(captures):
            receipt = pod.capture("--expect", HOSTS, duration="500ms")
            starts = {name: host.last_start() for name, host in hosts.items()}
            spreads.append((max(starts.values()) - min(starts.values())) / 1e6)
            for trace in receipt["traces"]:
                start, true_offset = starts[trace["name"]], hosts[trace["name"]].offset_at
                edges = true_offset(start), true_offset(start + receipt["duration_ms"] * 1e6)
                errors.append(max(abs(trace["clock_offset_ns"] - edge) for edge in edges) / 1e6)
                bounds.append(trace["clock_bound_ns"] / 1e6)
    outside = sum(error > bound for error, bound in zip(errors, bounds, strict=True))
    print(f"{title}, {captures} captures of {HOSTS} hosts (median, worst):")
    for name, values in ("spread of starts", spreads), ("offset error", errors), ("bound", bounds):
        print(f"  {name:17} {statistics.median(values):7.3f} ms {max(values):7.3f} ms")
    print(f"  the true offset was outside the bound {outside} times in {len(bounds)}")
    return spreads, outside


subprocess.run([podprof.ROOT / "dev", "need", "faketime"], check=True)
spreads, outside = measure("loopback", 20, slow=False)
_, outside_when_slow = measure("30 ms one way and 5 ms back", 5, slow=True)
print("targets: on loopback a spread under 1 ms at the median and 3 ms at worst; never outside")
sys.exit(statistics.median(spreads) >= 1 or max(spreads) >= 3 or outside + outside_when_slow > 0)
