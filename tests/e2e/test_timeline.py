"""trace_viewer. `./dev test perfetto` gives its output to Perfetto itself."""

import collections

import pytest
from podprof import RECORDED, run, tool
from synthetic import Pod
from xspace import Space, decode, read_events


def slices(timeline):
    """Each event, with its process's name as `where`."""
    events = timeline["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    return [event | {"where": names[event["pid"]]} for event in events if event["ph"] != "M"]


def test_every_event_of_every_host_is_there():
    paths = sorted(RECORDED.glob("tf219-2rank-slow1/*.pb"))
    count = sum(1 for path in paths for _ in read_events(path.read_bytes()))
    timeline = tool("trace_viewer", *paths)
    assert len(slices(timeline)) == timeline["metadata"]["events"] == count
    message = decode(run("tool", "trace_viewer", *paths, "--format", "pb", text=False).stdout)
    assert (len(message[1]), len(message[4])) == (2, count)


def test_a_measured_clock_offset_is_removed(tmp_path):
    true = Pod(hosts=4, jitter=0.02).write_run(tmp_path / "true")
    shifted = Pod(hosts=4, jitter=0.02, clock_offset_us={2: 40_000}).write_run(tmp_path / "shifted")
    assert (true / "node02.xplane.pb").read_bytes() != (shifted / "node02.xplane.pb").read_bytes()
    assert run("tool", "trace_viewer", shifted).stdout == run("tool", "trace_viewer", true).stdout


def test_a_collective_ends_at_one_instant_though_a_host_started_late(tmp_path):
    pod = Pod(hosts=3, late_steps={1: 3}, clock_offset_us={0: -7000}, jitter=0.05)
    events = slices(tool("trace_viewer", pod.write_run(tmp_path)))
    ends = collections.Counter(round(e["ts"] + e["dur"], 3) for e in events if "nccl" in e["name"])
    assert [count for _, count in sorted(ends.items())] == [4] * 3 + [6] * 5


def test_hosts_and_steps_can_be_chosen(tmp_path):
    options = "--option", "hosts=node[01-02]", "--option", "steps=102-103"
    events = slices(tool("trace_viewer", Pod(hosts=4).write_run(tmp_path), *options))
    assert {event["where"].split()[0] for event in events} == {"node01", "node02"}
    assert {e["name"] for e in events if "step_num" in e.get("args", {})} == {
        "train 102",
        "train 103",
    }
    assert sum("nccl" in event["name"] for event in events) == 2 * 2 * 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("hosts=node07", "no trace or host 'node07'"),
        ("hosts=", "no trace or host"),
        ("steps=5", "the steps run from 100 to 107"),
        ("steps=103-101", "rising range"),
        ("steps=", "rising range"),
    ],
)
def test_a_bad_choice_is_explained(option, message, tmp_path):
    done = run("tool", "trace_viewer", *Pod().write(tmp_path), "--option", option, code=2)
    assert message in done.stderr and not done.stdout


def test_overlapping_events_get_tracks_of_their_own(tmp_path):
    space = Space()
    line = space.plane("/host:CPU").line(1, "thread")
    for name, start, end in [("a", 0, 10), ("b", 2, 4), ("c", 5, 15), ("d", 6, 16), ("e", 15, 20)]:
        line.add(name, start * 1000, end * 1000, big=1 << 60, text=b"\xff".decode("latin-1"))
    events = slices(tool("trace_viewer", space.write(tmp_path / "a.xplane.pb")))
    a, b, c, d, e = (event["tid"] for event in events)
    assert a == b == e and len({a, c, d}) == 3
    assert events[0]["args"] == {"big": str(1 << 60), "text": "ÿ"}
