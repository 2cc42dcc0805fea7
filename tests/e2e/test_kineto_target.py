"""`worker --target kineto` against stand-ins for PyTorch. tests/frameworks has the real one."""

import gzip
import json
import os
import pathlib
import sys
import tempfile
import threading

import podprof
import pytest
from pod import Pod, by_name, statuses

CLIENT = sys.executable, podprof.ROOT / "tests/support/kineto_client.py"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return podprof.unpack_case("torch-ddp-slow-loader", tmp_path_factory.mktemp("traces"))


@pytest.fixture
def pod(tmp_path):
    # A socket's path is short.
    with tempfile.TemporaryDirectory() as sockets, Pod(tmp_path) as pod:
        pod.sockets = pathlib.Path(sockets)
        pod.start_collector()
        pod.start_worker("node", f"kineto:{sockets}")
        yield pod


def start(pod, *arguments, **variables):
    environment = {"KINETO_IPC_SOCKET_DIR": str(pod.sockets)} | variables
    return pod.spawn(f"client-{len(pod.processes)}", *CLIENT, *arguments, env=environment)


def wait_for_clients(pod, count):
    podprof.wait_for(lambda: len(list(pod.sockets.glob("dynoconfig*"))) >= count, "the clients")


def test_every_rank_is_captured_and_no_launcher_or_loader(pod, traces):
    rank = *map(str, CLIENT), str(traces / "rank{}.json"), "has-loader"
    start(pod, "none", "launcher", *rank, LOCAL_RANKS="0 1 2 3", LOCAL_WORLD_SIZE="4", RANK="0")
    wait_for_clients(pod, 9)
    receipt = pod.capture("--expect", 1, "--option", "torch_record_shapes=true")
    assert statuses(receipt) == {f"node_rank{i}": "stored" for i in range(4, 8)}
    run = pod.run_dir(receipt["run"])
    stored = (run / "node_rank6.pt.trace.json.gz").read_bytes()
    assert gzip.decompress(stored) == (traces / "rank2.json").read_bytes()
    assert len({trace["origin_ns"] for trace in pod.manifest(receipt["run"])["traces"]}) == 1
    assert "PROFILE_REPORT_INPUT_SHAPES" in pod.processes[-2].said()

    live = json.loads((run / "podprof/verdict.json").read_text())
    assert [f["traces"] for f in live["findings"] if f["kind"] == "straggler"] == [["node_rank6"]]
    assert podprof.merge(pod.directory / "again", run)["verdict"] == live
    assert not list(pod.sockets.glob("traces-*/*"))


def test_each_way_to_fail_is_named_and_the_rest_is_kept(pod, traces):
    expected = {
        "works": "",
        "dies-writing": "",
        "cannot-write": "it cannot write in",
        "too-late": "it got to it after the start",
        "own-profiler": "the job started torch.profiler itself",
        "busy": "is busy with another trace",
        "dies": "ended before it had written its trace",
        "links": "could not be spooled",
    }
    for i, behaviour in enumerate(expected):
        rank = {"RANK": str(i), "LOCAL_RANK": str(i), "LOCAL_WORLD_SIZE": "10"}
        client = start(pod, traces / "rank0.json", behaviour, **rank)
        if behaviour.startswith("dies"):
            # Until it is waited for, it would still be there.
            threading.Thread(target=client.wait, daemon=True).start()
    with tempfile.TemporaryDirectory() as other:
        os.symlink(pod.sockets, f"{other}/s")
        aliased = start(pod, "none", RANK="8", LOCAL_RANK="8", KINETO_IPC_SOCKET_DIR=f"{other}/s")
        wait_for_clients(pod, 9)
        podprof.wait_for(lambda: "rank8 knows" in pod.workers["node"].said(), "all to poll")
        found = by_name(pod.capture(code=3))
    causes = [*expected.values(), "a reply would abort it", "rank9 does not poll"]
    for i, cause in enumerate(causes):
        trace = found[f"node_rank{i}"]
        assert cause in trace["cause"] and (trace["status"] == "stored") == (not cause), trace
    assert aliased.poll() is None


def test_ranks_of_another_slurm_job_are_left_alone(tmp_path, traces):
    with tempfile.TemporaryDirectory() as sockets, Pod(tmp_path) as pod:
        pod.sockets = pathlib.Path(sockets)
        pod.start_collector()
        pod.start_worker("node", f"kineto:{sockets}", prefix=["env", "SLURM_JOB_ID=7"])
        start(pod, traces / "rank0.json", SLURM_JOB_ID="7", SLURM_PROCID="3")
        start(pod, traces / "rank1.json", SLURM_JOB_ID="8", SLURM_PROCID="0")
        assert statuses(pod.capture("--expect", 1)) == {"node_rank3": "stored"}


def test_with_no_job_the_variables_are_named_and_a_second_worker_is_refused(pod):
    pod.wait_for_hosts(1)
    assert "KINETO_USE_DAEMON=1" in pod.operate("capture", code=1).stderr
    second = pod.start_worker("other", f"kineto:{pod.sockets}")
    assert second.wait(60) == 1 and "another worker serves" in second.said()
    assert (pod.sockets / "dynolog").is_socket()
