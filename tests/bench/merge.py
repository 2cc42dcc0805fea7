"""The speed and memory of summarize and merge, beside the peers. See docs/performance.md."""

import concurrent.futures
import filecmp
import gzip
import json
import mmap
import os
import pathlib
import statistics
import subprocess
import tempfile
import time
from functools import partial
from typing import NamedTuple

import bench_inputs as inputs
import benchmark
import kineto
import parity
import xprof_rs
from benchmark import MB, NAMES, figure, peak_memory, ratios, spread, timed, warm
from jobs import python_of
from podprof import BINARY

FLOOR = BINARY.with_name("bench_floor")
CORES = sorted(os.sched_getaffinity(0))
TO_100_MB, TO_1_GB = 11, 110  # times the length of an original
GB, HUGE_PAGE = 10**9, 2 << 20


class Peer(NamedTuple):
    environment: str
    work: str
    target: int
    # What must agree on each input. The faults in docs/compatibility.md rule out the rest.
    figures: dict[str, list[str]]


STEPS, OPS = "pod viewer", "device ops"
TENSORFLOW = Peer(
    "tensorflow",
    "TensorFlow's pod viewer and tf.data",
    100,
    {"tensorflow": [STEPS], "jax": [STEPS]},
)
XPROF = Peer(
    "jax",
    "XProf's overview page",
    20,
    {"tensorflow": [STEPS], "jax": [STEPS], "gpu": [OPS], "tpu": [STEPS, OPS]},
)


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def describe(kind, paths):
    shape = (
        f"{len(paths):,} hosts" if len(paths) > 1 else f"one trace of {size_of(paths) / MB:,.0f} MB"
    )
    return f"{NAMES[kind]}, {shape}"


def merge(paths, scratch, *options):
    return BINARY, "merge", *paths, "--out", scratch / "merged", *options


def summary_of(trace, scratch):
    return scratch / trace.name.replace(".xplane.pb", ".summary")


def summarize(trace, scratch):
    return BINARY, "summarize", trace, "--out", summary_of(trace, scratch)


def summarize_all(traces, scratch):
    """The summaries, and the CPU seconds that they took."""
    warm(traces)
    with concurrent.futures.ThreadPoolExecutor(len(CORES)) as pool:
        costs = list(pool.map(lambda trace: timed(*summarize(trace, scratch)), traces))
    return [summary_of(trace, scratch) for trace in traces], sum(cost.cpu for cost in costs)


def in_turns(rounds, *commands):
    """Each command's costs. They alternate, so that a change in the machine's pace hits all."""
    warm({word for command in commands for word in command if str(word).endswith(".xplane.pb")})
    return zip(*([timed(*command) for command in commands] for _ in range(rounds)), strict=True)


def walls(costs):
    return [cost.wall for cost in costs]


def cpus(costs):
    return [cost.cpu for cost in costs]


def agrees(name, files, expected):
    differences = parity.differences(parity.ours(name, files), expected)
    for difference in differences[:5]:
        benchmark.progress(f"{name}: {difference[:300]}")
    return bool(expected) and not differences


def race(report, scratch, peer, cases):
    report.table(peer.work, "Input", "Peer", "`merge`", "Faster by", "Target", "Same results")
    with benchmark.server(peer.environment, "peer.py") as ask:
        for kind, files in cases:
            before = walls(*in_turns(5, merge(files, scratch)))
            answer = ask(files=files, figures=peer.figures[kind])
            ours = before + walls(*in_turns(5, merge(files, scratch)))
            gains = [answer["seconds"] / seconds for seconds in ours]
            same = {name: agrees(name, files, rows) for name, rows in answer["figures"].items()}
            if peer is TENSORFLOW and kind == "tensorflow" and len(files) > 1:
                # Asked apart, on a copy whose iterator ids TensorFlow does not misread.
                (rows,) = parity.ask(python_of("tensorflow"), [("tf.data", files[:1])])
                same["tf.data"] = agrees("tf.data", files[:1], rows)
            report.row(
                describe(kind, files),
                f"{figure(answer['seconds'])} s",
                spread(ours, " s"),
                spread(gains, "×"),
                report.at_least(gains, peer.target, "×") if len(files) > 1 else "none",
                report.target(", ".join(same), all(same.values())),
            )


def on_16_hosts(peer, report, scratch):
    race(report, scratch, peer, [(kind, inputs.hosts(kind, 16)) for kind in peer.figures])


def on_100_mb(peer, report, scratch):
    race(report, scratch, peer, [("tensorflow", [inputs.long_trace("tensorflow", TO_100_MB)])])


def against_xprof_rs(report, scratch):
    """Each round has a new server, whose start is not counted. The floor uses all cores."""
    columns = "Input", "Peer", "`merge`", "Faster by", "Target", "The floor is faster by"
    report.table("xprof-rs's overview page of all hosts", *columns)
    for kind in inputs.KINDS:
        files, ours, theirs, floors = inputs.hosts(kind, 16), [], [], []
        listing = scratch / "files"
        listing.write_text("\n".join(map(str, files)))
        warm(files)
        for _ in range(7):
            with xprof_rs.serving(files) as ask:
                start = time.perf_counter()
                page = ask("overview_page", host="ALL_HOSTS")
                theirs.append(time.perf_counter() - start)
            assert any(table.get("p", {}).get("host_count") == "16" for table in json.loads(page))
            ours.append(timed(*merge(files, scratch)).wall)
            floors.append(timed("xargs", "-a", listing, "-n", 1, "-P", len(CORES), FLOOR).wall)
        gains = ratios(theirs, ours)
        cells = spread(theirs, " s"), spread(ours, " s"), spread(gains, "×")
        ceiling = spread(ratios(theirs, floors), "×")
        report.row(describe(kind, files), *cells, report.at_least(gains, 8, "×"), ceiling)


def against_floor(report, scratch):
    columns = (
        "Input",
        "Events",
        "Floor",
        "`summarize`",
        "In the kernel",
        "Times the floor",
        "Target",
    )
    report.table("Against the floor, on one core", *columns)
    cases = [(kind, inputs.originals(kind)[0], 15) for kind in inputs.KINDS]
    cases += [("tensorflow", inputs.long_trace("tensorflow", n), 7) for n in (TO_100_MB, TO_1_GB)]
    for kind, trace, rounds in cases:
        events = int(subprocess.check_output([FLOOR, trace]).split()[0])
        os.sched_setaffinity(0, CORES[-1:])
        floor_costs, costs = in_turns(rounds, (FLOOR, trace), summarize(trace, scratch))
        os.sched_setaffinity(0, CORES)
        floor, ours = walls(floor_costs), walls(costs)
        in_kernel = sum(cost.kernel for cost in costs) / sum(cpus(costs))
        rates = [f"{size_of([trace]) / MB / statistics.median(t):,.0f} MB/s" for t in (floor, ours)]
        times = ratios(ours, floor)
        cells = (
            describe(kind, [trace]),
            f"{events:,}",
            *rates,
            f"{in_kernel:.0%}",
            spread(times, "×"),
        )
        report.row(*cells, report.at_most(times, 4, "×"))


def tenfold(report, scratch, title, cases):
    report.table(title, "Input", "CPU of `merge`", "Ten times as much", "Ratio", "Target")
    for kind, small, large in cases:
        few, many = map(cpus, in_turns(3, merge(small, scratch), merge(large, scratch)))
        times = ratios(many, few)
        seconds = [f"{figure(statistics.median(costs))} s" for costs in (few, many)]
        cells = describe(kind, small), *seconds, spread(times, "×")
        report.row(*cells, report.at_most(times, 11, "×"))


def more_hosts(report, scratch):
    cases = [(kind, inputs.hosts(kind, 16), inputs.hosts(kind, 160)) for kind in inputs.KINDS]
    tenfold(report, scratch, "Ten times the hosts", cases)


def more_events(report, scratch):
    cases = [(k, inputs.originals(k)[:1], [inputs.long_trace(k, 10)]) for k in inputs.KINDS]
    longest = ([inputs.long_trace("tensorflow", times)] for times in (TO_100_MB, TO_1_GB))
    tenfold(report, scratch, "Ten times the events", [*cases, ("tensorflow", *longest)])


def odd_shapes(report, scratch):
    few, many = (inputs.iterators(count) for count in (5000, 50000))
    tenfold(report, scratch, "Ten times the tf.data iterators", [("tensorflow", few, many)])
    few, many = (inputs.unpaired_hosts(count) for count in (400, 4000))
    tenfold(
        report, scratch, "Ten times the hosts whose steps do not pair", [("tensorflow", few, many)]
    )


def touch_memory(size):
    """The seconds that it takes to write to so many fresh bytes."""
    start = time.perf_counter()
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, size, HUGE_PAGE):
            pages[offset] = 1
    return time.perf_counter() - start


def fresh_memory(report, scratch):
    """A hypervisor may take back a guest's free memory, and be slow to hand it out again."""
    columns = "Memory", "Touching 2 GB", "Times the floor", "CPU over that of 100 MB"
    report.table("The 1 GB trace, by the state of the machine's free memory", *columns)
    small, large = (inputs.long_trace("tensorflow", times) for times in (TO_100_MB, TO_1_GB))
    warm([small, large])
    states = {
        "Free for 10 s": partial(time.sleep, 10),
        "Just freed": partial(touch_memory, 4 * GB),
    }
    for state, prepare in states.items():

        def cost(command, prepare=prepare):
            prepare()
            return timed(*command)

        touches, floors, growths = [], [], []
        for _ in range(5):
            prepare()
            touches.append(touch_memory(2 * GB))
            os.sched_setaffinity(0, CORES[-1:])
            floors.append(cost(summarize(large, scratch)).wall / timed(FLOOR, large).wall)
            os.sched_setaffinity(0, CORES)
            growths.append(cost(merge([large], scratch)).cpu / cost(merge([small], scratch)).cpu)
        report.row(state, spread(touches, " s"), spread(floors, "×"), spread(growths, "×"))


def memory(report, scratch):
    columns = "Input", "Size", "Threads", "Pod model", "Peak of `merge`", "Target"
    report.table("Memory, mapped input aside", *columns)
    cases = [(kind, inputs.hosts(kind, 16)) for kind in inputs.KINDS]
    cases += [("tensorflow", [inputs.long_trace("tensorflow", n)]) for n in (TO_100_MB, TO_1_GB)]
    cases += [("tensorflow", inputs.hosts("tensorflow", count)) for count in (160, 1024)]
    for kind, files in cases:
        threads = min(len(CORES), len(files))
        model = peak_memory(*merge(summarize_all(files, scratch)[0], scratch)) / MB
        peak = peak_memory(*merge(files, scratch)) / MB
        limit = round(2 * threads * max(size_of([file]) for file in files) / MB + model)
        sizes = f"{size_of(files) / MB:,.0f} MB", threads, f"{model:,.0f} MB", f"{peak:,.0f} MB"
        report.row(describe(kind, files), *sizes, report.at_most([peak], limit, " MB"))


def summary_sizes(report, scratch):
    report.table("Summaries", "Input", "Summary", "Share of the trace", "Target")
    for kind in inputs.KINDS:
        trace = inputs.originals(kind)[:1]
        summary, _ = summarize_all(trace, scratch)
        share = 100 * size_of(summary) / size_of(trace)
        cells = describe(kind, trace), f"{size_of(summary) / 1000:.0f} kB", f"{share:.2f}%"
        report.row(*cells, report.at_most([share], 2, "%"))


def reduce_cost(report, scratch):
    columns = "Input", "CPU of making the summaries", "CPU of the reduce", "Share", "Target"
    report.table("The reduce", *columns)
    traces = inputs.hosts("tensorflow", 1024)
    summaries, making = summarize_all(traces, scratch)
    reducing = cpus(*in_turns(3, merge(summaries, scratch)))
    shares = [100 * seconds / making for seconds in reducing]
    cells = f"{figure(making)} s", spread(reducing, " s"), spread(shares, "%")
    report.row(describe("tensorflow", traces), *cells, report.at_most(shares, 10, "%"))


def collective_pods(report, scratch):
    columns = "Devices", "Reduce", "Peak memory", "Target", "Verdict"
    report.table("1,024 hosts × 8 devices × 10 steps × 5,000 collective calls", *columns)
    for kind in "gpu", "tpu":
        pod = inputs.CollectivePod(kind)
        command = merge(pod.summarize(scratch), scratch)
        seconds, peak = timed(*command).wall, peak_memory(*command) / MB
        findings = json.loads((scratch / "merged/verdict.json").read_text())["findings"]
        blamed = [(f["traces"], f["devices"]) for f in findings if f["kind"] == "straggler"]
        planted = [inputs.host_name(pod.SLOW_HOST)], [f"{NAMES[kind]}:{pod.SLOW_DEVICE}"]
        cells = f"{figure(seconds)} s", f"{peak:,.0f} MB", report.at_most([peak], 2000, " MB")
        report.row(NAMES[kind], *cells, report.target("the planted device", blamed == [planted]))


def cpu_until_verdict(command):
    """The CPU seconds that `merge` has used when it begins to print its verdict."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        process.communicate()
    assert process.returncode == 0
    user, kernel = map(int, fields[11:13])
    return (user + kernel) / os.sysconf("SC_CLK_TCK")


def large_gpu_pods(report, scratch):
    columns = "Hosts", "Steps", "CPU until the verdict", "Target", "Over the first row"
    report.table("From summaries of 8 GPUs", *columns)
    base = None
    for hosts, steps in (1024, 20), (4096, 20), (1024, 80):
        originals = inputs.gpu_steps(steps)
        command = merge(
            inputs.copied_summaries(originals, hosts, scratch / f"{hosts}-{steps}"), scratch
        )
        seconds = [cpu_until_verdict(command) for _ in range(3)]
        growth = [value / base for value in seconds] if base else []
        base = base or statistics.median(seconds)
        limit = report.at_most(seconds, 5, " s") if hosts == 4096 else "none"
        linear = f"{spread(growth, '×')}; {report.at_most(growth, 4.4, '×')}" if growth else ""
        report.row(f"{hosts:,}", steps, spread(seconds, " s"), limit, linear)


def large_tensorflow_pod(report, scratch):
    report.table("From summaries of TensorFlow", "Hosts", "Written", "Peak memory", "Target")
    summaries = inputs.copied_summaries(inputs.originals("tensorflow"), 4096, scratch / "pod")
    peak = peak_memory(*merge(summaries, scratch)) / MB
    written = size_of((scratch / "merged").iterdir()) / MB
    report.row("4,096", f"{written:,.0f} MB", f"{peak:,.0f} MB", report.at_most([peak], 500, " MB"))


def thread_counts(report, scratch):
    columns = "Input", "1 thread", f"{len(CORES)} threads", "Faster by", "Same results"
    report.table("Threads", *columns)
    cases = [(kind, inputs.hosts(kind, 16)) for kind in inputs.KINDS]
    cases += [(kind, [inputs.long_trace(kind, 10)]) for kind in ("tensorflow", "gpu")]
    for kind, files in cases:
        counts = 1, len(CORES), 4 * len(CORES) - 1
        commands = [merge(files, scratch / str(count), "--threads", count) for count in counts]
        one, all_cores, _ = map(walls, in_turns(3, *commands))
        first, *others = (scratch / str(count) / "merged" for count in counts)
        same = all(
            filecmp.cmp(path, other / path.name, shallow=False)
            for path in first.iterdir()
            for other in others
        )
        cells = spread(one, " s"), spread(all_cores, " s"), spread(ratios(one, all_cores), "×")
        report.row(describe(kind, files), *cells, report.target("byte for byte", same))


def against_hta(report, scratch):
    """Eight ranks, each a copy of a public trace of DDP on a V100."""
    sets = {path.name: path for path in kineto.public_sets()}
    if not sets:
        benchmark.progress("pytorch is skipped: PODPROF_PYTORCH names no folder of traces")
        return
    text = gzip.decompress((sets["ddp-memory"] / "rank-1.json.gz").read_bytes())
    report.table(
        "PyTorch: the whole merge, beside HTA's load and temporal breakdown",
        *("Input", "podprof", "HTA", "Ratio", "Target", "Memory for one trace", "Target"),
    )
    with benchmark.server("hta", "temporal_breakdown.py") as ask:
        for suffix, pack in (".json", bytes), (".json.gz", partial(gzip.compress, compresslevel=6)):
            folder = scratch / suffix[1:]
            folder.mkdir()
            for rank in range(8):
                own = b'"rank": %d, "world_size": 8' % rank
                copy = text.replace(b'"rank": 1, "world_size": 2', own)
                (folder / f"rank{rank}{suffix}").write_bytes(pack(copy))
            ours, theirs = [], []
            for _ in range(3):
                before = timed(*merge([folder], scratch)).wall
                theirs.append(ask(folder=folder)["wall"])
                ours.append((before + timed(*merge([folder], scratch)).wall) / 2)
            faster = ratios(theirs, ours)
            held = peak_memory(
                BINARY, "summarize", folder / f"rank0{suffix}", "--out", scratch / "s"
            )
            report.row(
                f"8 × {len(text) / MB:.0f} MB, {suffix}",
                *(spread(ours, " s"), spread(theirs, " s"), spread(faster, "×")),
                *(report.at_least(faster, 20, "×"), f"{held / MB:.0f} MB"),
                report.target("under the plain file", held < len(text)),
            )


SECTIONS = {
    "tensorflow": [partial(on_16_hosts, TENSORFLOW)],
    "xprof": [partial(on_16_hosts, XPROF)],
    "xprof-rs": [against_xprof_rs],
    "long": [partial(on_100_mb, TENSORFLOW), partial(on_100_mb, XPROF)],
    "pytorch": [against_hta],
    "floor": [against_floor],
    "hosts": [more_hosts],
    "events": [more_events],
    "shapes": [odd_shapes],
    "fresh": [fresh_memory],
    "memory": [memory],
    "reduce": [summary_sizes, reduce_cost, collective_pods],
    "large": [large_gpu_pods, large_tensorflow_pod],
    "threads": [thread_counts],
}


def main():
    sections = benchmark.chosen_sections("merge", __doc__, SECTIONS)
    benchmark.isolate(*["hta"] * ("pytorch" in sections), "xprof-rs")
    benchmark.CACHE.mkdir(parents=True, exist_ok=True)
    report = benchmark.Report()
    for name in sections:
        for measure in SECTIONS[name]:
            with tempfile.TemporaryDirectory(dir=benchmark.CACHE) as scratch:
                measure(report, pathlib.Path(scratch))
    report.finish()


main()
