"""Traces as people hand them over, and files that change or are in the way."""

import gzip
import json
import os
import resource
import shutil
import subprocess

import pytest
from hlo import assignment, chain, space_with
from podprof import BINARY, RECORDED, merge, run, tool
from synthetic import Pod
from xspace import Space

SET = RECORDED / "jax-3rank-slow1"
RANKS = sorted(SET.glob("*.xplane.pb"))


def names(*paths, code=0):
    return [host["trace"] for host in tool("input_pipeline_analyzer", *paths, code=code)["hosts"]]


def place(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def stored_as_zstd(data):
    """A frame of raw blocks, as in RFC 8878."""
    blocks = [data[at : at + 1000] for at in range(0, len(data), 1000)]
    return b"\x28\xb5\x2f\xfd\x00\x00" + b"".join(
        (len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") + block for block in blocks
    )


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("rank1.xplane.pb.gz", gzip.compress),
        ("rank1.xplane.pb.zst", stored_as_zstd),
        ("rank1.XPLANE.PB", bytes),
        ("rank1.xplane (1).pb", bytes),
    ],
)
def test_a_packed_or_renamed_trace_gives_the_clean_result(tmp_path, name, pack):
    traces = shutil.copytree(SET, tmp_path / "traces")
    (traces / "rank1.xplane.pb").unlink()
    place(traces / name, pack(RANKS[1].read_bytes()))
    place(traces / "._rank0.xplane.pb", b"\x00\x05\x16\x07")
    assert merge(tmp_path / "out", traces) == merge(tmp_path / "clean", SET)


def test_a_file_that_only_looks_like_a_trace_is_named(tmp_path):
    shutil.copy(RANKS[0], tmp_path)
    place(tmp_path / "rank1.xplane.pb.xz", b"\xfd7zXZ")
    assert "rank1.xplane.pb.xz is left out" in run("tool", "pod_viewer", tmp_path, code=3).stderr


def test_a_folder_for_each_rank(tmp_path):
    for rank, trace in enumerate(RANKS):
        run_dir = f"rank_{rank}/plugins/profile/2026_01_31_12_00_0{rank}"
        place(tmp_path / run_dir / "box.xplane.pb", trace.read_bytes())
    assert names(tmp_path) == ["rank_0/box", "rank_1/box", "rank_2/box"]


def test_a_capture_that_was_split_over_folders_is_joined(tmp_path):
    for second, trace in zip((0, 0, 1), RANKS, strict=True):
        folder = tmp_path / f"plugins/profile/2026_01_31_12_00_0{second}"
        place(folder / trace.name, trace.read_bytes())
    assert names(tmp_path) == ["rank0", "rank1", "rank2"]
    assert "joining" in run("tool", "pod_viewer", tmp_path).stderr


def test_no_output_replaces_an_input(tmp_path):
    trace = place(tmp_path / "op_stats.pb", RANKS[0].read_bytes())
    (tmp_path / "link").symlink_to(trace)
    for command, out in ("summarize", trace), ("summarize", tmp_path / "link"), ("merge", tmp_path):
        assert "would replace the input" in run(command, trace, "--out", out, code=2).stderr
    assert trace.read_bytes() == RANKS[0].read_bytes()


def test_a_summary_beside_its_trace_is_the_same_host(tmp_path):
    trace = shutil.copy(RANKS[0], tmp_path)
    run("summarize", trace, "--out", f"{trace}.summary")
    assert names(tmp_path) == ["rank0"]


def test_a_trace_that_lands_after_the_listing_is_used(tmp_path):
    """The manifest is a pipe, so the merge waits there while the trace is moved into place."""
    run_dir = Pod(hosts=3).write_run(tmp_path / "run")
    late = (run_dir / "node01.xplane.pb").rename(tmp_path / "late")
    manifest = run_dir / "podprof/manifest.json"
    text = manifest.read_text()
    manifest.unlink()
    os.mkfifo(manifest)
    command = [BINARY, "tool", "input_pipeline_analyzer", run_dir]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        with manifest.open("w") as pipe:
            late.rename(run_dir / "node01.xplane.pb")
            pipe.write(text)
        assert len(json.load(process.stdout)["hosts"]) == 3


def test_a_merge_that_can_start_no_thread_ends(tmp_path):
    def stacks_that_do_not_fit():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 40, 1 << 40))

    run(
        "merge",
        SET,
        "--out",
        tmp_path,
        "--threads",
        4,
        preexec_fn=stacks_that_do_not_fit,
        timeout=20,
    )
    assert json.loads((tmp_path / "verdict.json").read_text())["findings"]


def test_a_trace_that_is_cut_while_it_is_read_is_named(tmp_path):
    """The timeline is far larger than a pipe, so the tool is still reading when the cut comes."""
    (trace,) = Pod("jax-gpu", hosts=1, steps=20, ops=200).write(tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BINARY, "tool", "trace_viewer", trace], **pipes) as process:
        process.stdout.read(1)
        os.truncate(trace, 0)
        _, said = process.communicate()
    assert process.returncode == 3
    assert b"truncated while it was read" in said


def test_csv_has_no_terminal_escapes(tmp_path):
    space = Space("host")
    line = space.plane("/device:GPU:0").line(1)
    line.add("a\x1b[2Jb\x9bc", 0, 5000, kernel_details="regs:1", correlation_id=1)
    trace = space.write(tmp_path / "host.xplane.pb")
    assert "a\\x1b[2Jb\\xc2\\x9bc" in run("tool", "kernel_stats", trace, "--format", "csv").stdout


def test_damaged_hlo_is_said_once_for_all_hosts(tmp_path):
    proto = chain("f", "tanh", assignment=assignment({1: (1, 8)}, [(8, [9], {})], []))
    for host in range(3):
        space_with({7 + host: proto}).write(tmp_path / f"node{host}.xplane.pb")
    assert run("merge", tmp_path, "--out", tmp_path / "out").stdout.count("is damaged") == 1
