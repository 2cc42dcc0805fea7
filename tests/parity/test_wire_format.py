"""Upstream's own message classes read podprof's protobuf output as podprof's JSON has it."""

import json
import subprocess

import parity
import pytest
from podprof import RECORDED, ROOT, run, tool
from references import python_of
from synthetic import Pod

READER = """
import json, sys, oracle
def read(tool, path):
    stem, name, _ = oracle.PROTO_TOOLS[tool]
    message = oracle.xprof_message(stem, name)
    message.ParseFromString(open(path, "rb").read())
    return oracle.plain(message)
json.dump([read(*job) for job in json.load(sys.stdin)], sys.stdout)
"""
OUR_FIELDS = {
    "spread",
    "num_calls",
    "trace",
    "hosts",
    "worst_host",
    "peaks",
    "highest_peak",
    "traces_without_events",
    "program",
    "scope",
    "cause_unrecorded",
}


def assert_same(ours, theirs, where):
    if isinstance(ours, dict):
        for key in ours.keys() - OUR_FIELDS:
            assert_same(ours[key], theirs[key], f"{where}.{key}")
    elif isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, where)
    else:
        assert ours == pytest.approx(theirs, rel=parity.TOLERANCE), where


@pytest.mark.parametrize("kind", ["tf-gpu", "tpu", "recorded"])
def test_upstream_reads_the_protobuf_output(kind, tmp_path):
    paths = [RECORDED / "tf219-4rank-tfdata-slow2"]
    if kind != "recorded":
        paths = Pod(kind, jitter=0.03, memory=True, sparse_cores=1).write(tmp_path)
    names = [name for name in parity.TOOLS if name != "trace_viewer"]
    for name in names:
        (tmp_path / name).write_bytes(
            run("tool", name, *paths, "--format", "pb", text=False).stdout
        )
    done = subprocess.run(
        [ROOT / "tests/frameworks/isolated.sh", python_of("xprof"), "-c", READER],
        input=json.dumps([(name, str(tmp_path / name)) for name in names]).encode(),
        cwd=ROOT / "tests/parity",
        stdout=subprocess.PIPE,
        check=True,
    )
    for name, theirs in zip(names, json.loads(done.stdout), strict=True):
        assert_same(
            parity.with_field_names(tool(name, *paths)), parity.with_field_names(theirs), name
        )
