"""Writes the fuzzers' first inputs into DIR/NAME, from the fixtures and from synthetic traces."""

import gzip
import json
import pathlib
import shutil
import subprocess
import sys

import kineto
from debug_events import write_fuzz_seeds
from podprof import FIXTURES, run
from synthetic import KINDS, Pod

LARGEST_SEED = 64 << 10
SUMMARY_HEADER_BYTES = 8


def write_manifests(folder):
    """Short ones, so that most mutations meet a value. The fuzzer has summaries of both traces."""
    folder.mkdir()
    manifest = json.loads((FIXTURES / "run-format-1/podprof/manifest.json").read_text())
    first, _, third, fourth = manifest["traces"]
    lost = fourth | {"status": "missing", "cause": "it is gone", "awaited": True, "load": None}
    for state, traces in ("complete", [first, third]), ("capturing", [first, lost]), ("failed", []):
        text = json.dumps(manifest | {"state": state, "traces": traces}, separators=(",", ":"))
        (folder / state).write_text(text)


def write_kineto(folder):
    def step(ranks, _):
        for rank in ranks:
            rank.spend("train.py(7): forward", 30, "python_function")
            rank.op("aten::mm", 200)
            memory = {"Device Type": 1, "Addr": 64, "Bytes": 8, "Total Allocated": 8}
            instant = {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "ts": rank.now}
            rank.events.append(instant | {"pid": kineto.MAIN, "tid": kineto.MAIN, "args": memory})
        kineto.collective(ranks, 50, ["send", "recv"])
        kineto.collective(ranks, 50)
        kineto.gloo_barrier(ranks)
        ranks[0].synchronize()

    folder.mkdir()
    for marked in True, False:
        document = kineto.train(2, step, steps=3, marked=marked)[0].document()
        (folder / f"lines-{marked}").write_text(json.dumps(document, indent=1))
        (folder / f"compact-{marked}").write_text(json.dumps(document, separators=(",", ":")))
    document["traceEvents"] = [event for event in document["traceEvents"] if event.get("pid") != 0]
    (folder / "cpu").write_text(json.dumps(document))
    (folder / "gzip").write_bytes(gzip.compress(json.dumps(document).encode()))


def main(root):
    shutil.rmtree(root, ignore_errors=True)
    xspace, summary, hlo = (root / name for name in ("xspace", "summary", "hlo"))
    for folder in xspace, summary, hlo:
        folder.mkdir(parents=True)
    for path in sorted(FIXTURES.rglob("*.xplane.*")):
        if path.stat().st_size <= LARGEST_SEED and not path.name.startswith(("rank1", "rank2")):
            shutil.copyfile(path, xspace / f"{path.parent.name}-{path.name}")
    for kind in KINDS:
        Pod(kind, hosts=1, steps=3, ops=2).space(0).write(xspace / f"{kind}.xplane.pb")

    for trace in sorted(xspace.glob("*.xplane.pb")):
        file = summary / f"{trace.name}.summary"
        run("summarize", trace, "--out", file)
        frame = file.read_bytes()[SUMMARY_HEADER_BYTES:]
        file.write_bytes(subprocess.check_output(["zstd", "--decompress"], input=frame))
    for trace in FIXTURES / "hlo/sampler.xplane.pb", *FIXTURES.glob("recorded/single/*-xla.*"):
        run("tool", "hlo_proto", trace, "--out", hlo)
    run("tool", "hlo_proto", FIXTURES / "recorded/jax-3rank-shardmap-slow0", "--out", hlo)
    shutil.copy(FIXTURES / "hlo/tf23.hlo_proto.pb", hlo)
    write_fuzz_seeds(root / "debug")
    write_kineto(root / "kineto")
    write_manifests(root / "manifest")


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
