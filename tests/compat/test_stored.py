"""What the release stored opens, whole, today: runs, spools, keys and the debug store."""

import json
import shutil

import interface
import podprof
import pytest
from pod import statuses
from podprof import BINARY, run
from session import JOB, NAMES, VersionedPod, assert_blames_the_slow_host
from synthetic import KINDS, Pod
from test_commands import RAW_TOOLS, SUMMARY_TOOLS, merged, tool_fields


def holds(today, stored):
    """Whether `today` has all the values of `stored`, and perhaps further fields."""
    if isinstance(stored, dict):
        return all(key in today and holds(today[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(today) == len(stored) and all(map(holds, today, stored))
    return today == stored


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """A pod of the release that has been shut down, and what it listed before that."""
    with VersionedPod(tmp_path_factory.mktemp("stored"), keys=True, binary=released) as pod:
        pod.start(released, [released] * len(NAMES), released)
        pod.capture_all("whole")
        pod.capture_all("light", "--raw", "none")
        pod.send_debug_events()
        podprof.wait_for(lambda: len(pod.spooled()) == len(NAMES), "only the unfetched traces")
        pod.listings = {"runs": pod.listed("runs"), "events": pod.events()}
    return pod


@pytest.fixture
def upgraded(stored, tmp_path):
    """Today's daemons on a copy of its keys, log directory and spools."""
    with VersionedPod(shutil.copytree(stored.directory, tmp_path / "pod")) as pod:
        pod.keys = pod.directory / "keys"
        pod.start(BINARY, [BINARY] * len(NAMES), BINARY)
        yield pod


def test_the_collector_lists_its_runs_and_debug_events(stored, upgraded, tmp_path):
    assert len(stored.listings["runs"]["runs"]) == 2
    assert holds(upgraded.listed("runs"), stored.listings["runs"])
    assert len(stored.listings["events"]) == 2 * len(NAMES)
    assert holds(upgraded.events(), stored.listings["events"])
    assert upgraded.ask("first-nan")["found"]
    upgraded.assert_has_graphs(tmp_path / "graphs")
    upgraded.send_debug_events()
    assert len(upgraded.events()) == 4 * len(NAMES)


def test_traces_in_its_spools_are_fetched(upgraded):
    assert set(statuses(upgraded.begin("fetch", "light").receipt()).values()) == {"stored"}
    upgraded.assert_stored("light")


def test_a_capture_that_the_upgrade_interrupted_is_finished(released, tmp_path):
    with VersionedPod(tmp_path, keys=True, binary=released) as pod:
        pod.start(released, [released] * len(NAMES), released)
        capture = pod.begin("capture", "--expect", len(NAMES), "--run", "cut", "--duration", "5m")
        pod.wait_for_events("start", len(NAMES))
        capture.crash()
        pod.collector.crash()
        # A worker that is told to stop ends its window, and needs time to spool the trace.
        for worker in pod.workers.values():
            worker.terminate()
        podprof.wait_for(lambda: len(pod.spooled()) == len(NAMES), "the traces to be spooled")
        for worker in pod.workers.values():
            worker.crash()
        pod.start(BINARY, [BINARY] * len(NAMES), BINARY)
        pod.wait_for_state("cut", "complete")
        pod.assert_stored("cut")


@pytest.mark.parametrize(("name", "raw_tools"), [("whole", RAW_TOOLS), ("light", [])])
def test_its_runs_open_in_merge_and_the_tools(released, stored, tmp_path, name, raw_tools):
    path = shutil.copytree(stored.run_dir(name), tmp_path / name)
    assert len(list(path.glob("*.xplane.pb"))) == (len(NAMES) if raw_tools else 0)
    for tool in SUMMARY_TOOLS + raw_tools:
        interface.assert_kept(
            tool_fields(released, tool, [path]), tool_fields(BINARY, tool, [path])
        )
    out = tmp_path / "out"
    interface.assert_kept(merged(released, [path], out), merged(BINARY, [path], out))
    verdict = podprof.merge(out, path)["verdict"]
    assert_blames_the_slow_host(out)
    # The step time may be defined anew, but this job's steps are all alike.
    starts = [hosts[0].start for hosts in JOB.schedule]
    assert verdict["step_time_ms"] == pytest.approx((starts[2] - starts[1]) / 1e9, rel=0.02)
    run("diff", stored.run_dir("whole"), path, "--fail-over", "2%")


@pytest.mark.parametrize("kind", KINDS)
def test_its_summaries_alone_keep_every_host_step_and_op(released, tmp_path, kind):
    summaries = tmp_path / "summaries"
    summaries.mkdir()
    for trace in Pod(kind).write(tmp_path / "traces"):
        out = summaries / trace.name.replace(".xplane.pb", ".summary")
        run("summarize", trace, "--out", out, binary=released)

    def contents(binary):
        def ask(tool):
            return json.loads(run("tool", tool, summaries, binary=binary).stdout)

        steps = ask("pod_viewer")["podStatsSequence"]["podStatsMap"]
        ops = ask("tensorflow_stats")["withoutIdle"]["tfStatsRecord"]
        kernels = ask("kernel_stats")["reports"]
        return {
            *(
                f"step {step['stepNum']} on {core['hostName']}, core {key}"
                for step in steps
                for key, core in step["podStatsPerCore"].items()
            ),
            *(f"op {op['opName']} x {op['occurrences']}" for op in ops),
            *(f"kernel {k['name']} x {k['occurrences']}: {k['totalDurationNs']}" for k in kernels),
        }

    interface.assert_kept(contents(released), contents(BINARY))
