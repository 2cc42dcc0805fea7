"""Which traces a command line names, and what becomes of files that are not traces."""

import gzip
import io
import json
import os
import shutil
import tarfile
import zipfile

import pytest
from podprof import FIXTURES, RECORDED, run, tool
from synthetic import Pod
from xspace import field

GOOD = (RECORDED / "jax-3rank-slow1/rank0.xplane.pb").read_bytes()
RIEGELI = FIXTURES / "riegeli"


def names(*paths, code=0):
    return [host["trace"] for host in tool("input_pipeline_analyzer", *paths, code=code)["hosts"]]


def place(path, data=GOOD):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def archive(kind):
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as files:
            files.writestr("a.xplane.pb", GOOD)
    else:
        with tarfile.open(fileobj=out, mode="w") as files:
            files.add(RECORDED / "jax-3rank-slow1", "run")
    return out.getvalue()


BAD = {
    "empty": b"",
    "truncated": GOOD[: len(GOOD) // 2],
    "mangled": GOOD.decode(errors="replace").encode(),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 25279\n",
    "gzip data is truncated": gzip.compress(GOOD)[:-20],
    "zip": archive("zip"),
    "tar": archive("tar"),
    "JSON": b'{"traceEvents": []}',
    "is JSON": b'\n  {\n"traceEvents": []}',
    "Riegeli file is truncated": (RIEGELI / "zstd.xplane.riegeli").read_bytes()[:-9],
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_and_the_rest_merge(cause, tmp_path):
    bad, good = place(tmp_path / "bad.xplane.pb", BAD[cause]), place(tmp_path / "good.xplane.pb")
    done = run("tool", "input_pipeline_analyzer", bad, good, code=3)
    assert "bad.xplane.pb" in done.stderr and cause in done.stderr.replace(str(tmp_path), "")
    assert [host["trace"] for host in json.loads(done.stdout)["hosts"]] == ["good"]
    assert not run("tool", "trace_viewer", bad, code=1).stdout


def test_unknown_fields_are_ignored(tmp_path):
    newer = place(tmp_path / "new/a.xplane.pb", field(90, "more") + GOOD + field(91, 1.5))
    assert tool("overview_page", newer) == tool("overview_page", place(tmp_path / "a.xplane.pb"))


def test_ordinary_host_names_survive(tmp_path):
    hosts = ["10.0.0.1:6003", "[fe80::1%eth0]:9012", "gpu.example.org", "my host", "узел-1", "节点"]
    run_dir = tmp_path / "my runs" / "première"
    for host in hosts:
        place(run_dir / f"{host}.xplane.pb")
    assert sorted(names(run_dir)) == sorted(hosts)
    for host in hosts:
        events = tool("trace_viewer", run_dir, "--option", f"hosts={host}")["traceEvents"]
        shown = [event["args"]["name"] for event in events if event["name"] == "process_name"]
        assert shown == [f"{host} /host:CPU"]


def test_a_name_that_is_not_utf8_still_gives_json(tmp_path):
    place(tmp_path / os.fsdecode(b"caf\xe9.xplane.pb"))
    assert names(tmp_path) == ["caf\ufffd"]


def test_namesakes_stay_distinct_and_repeats_count_once(tmp_path):
    paths = [place(tmp_path / folder / "vm.xplane.pb") for folder in ("a/x", "b/x", "c")]
    assert names(*paths) == names(*paths[::-1]) == ["a/x/vm", "b/x/vm", "c/vm"]
    assert names(paths[0], paths[0].parent, f"{tmp_path}/c/../a/x/vm.xplane.pb") == ["vm"]
    (tmp_path / "latest").symlink_to(paths[0].parent)
    assert names(paths[0], tmp_path / "latest") == ["vm"]


def test_traces_are_ordered_by_the_value_of_their_numbers(tmp_path):
    for number in (10, 9, 100):
        place(tmp_path / f"node{number}.xplane.pb")
    assert names(tmp_path) == ["node9", "node10", "node100"]


def test_a_log_directory_means_its_newest_run(tmp_path):
    for age, name in enumerate(["new", "old"]):
        trace = RECORDED / ("jax-3rank-healthy" if age else "jax-3rank-slow1") / "rank0.xplane.pb"
        path = place(tmp_path / f"plugins/profile/{name}/{name}.xplane.pb", trace.read_bytes())
        os.utime(path.parent, (1000 - age, 1000 - age))
    (tmp_path / "plugins/profile/abandoned").mkdir()
    assert names(tmp_path) == names(tmp_path / "plugins/profile") == ["new"]
    assert "newest run" in run("tool", "kernel_stats", tmp_path).stderr


def test_a_path_that_cannot_be_reached_gives_the_systems_reason(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in run("tool", "kernel_stats", tmp_path / "loop", code=1).stderr


def test_a_trace_that_the_manifest_lists_is_missed(tmp_path):
    Pod(hosts=3).write_run(tmp_path)
    (tmp_path / "node01.xplane.pb").unlink()
    assert names(tmp_path, code=3) == ["node00", "node02"]
    assert "node01" in run("tool", "kernel_stats", tmp_path, code=3).stderr


@pytest.mark.parametrize("compression", ["brotli", "zstd", "uncompressed"])
def test_riegeli_gives_what_the_same_trace_gives_as_protobuf(compression, tmp_path):
    packed = shutil.copy(
        RIEGELI / f"{compression}.xplane.riegeli", tmp_path / "whole.xplane.riegeli"
    )
    for name in "overview_page", "tensorflow_stats", "kernel_stats", "trace_viewer":
        assert tool(name, packed) == tool(name, RIEGELI / "whole.xplane.pb")


def test_riegeli_and_protobuf_files_mix(tmp_path):
    shutil.copy(RIEGELI / "brotli.xplane.riegeli", tmp_path)
    shutil.copy(RIEGELI / "whole.xplane.pb", tmp_path)
    assert names(tmp_path) == ["brotli", "whole"]
