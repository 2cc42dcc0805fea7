"""The server of `podprof view`. `./dev test report` has its pages."""

import json
import shutil

import pytest
from podprof import RECORDED, run, tool, unpack_case, wait_for
from synthetic import US, Pod, Slow
from view_client import exported, row_ranges, serving, slices
from xspace import Space

NS = 1e-6  # in milliseconds; the export rounds to it


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    logs = tmp_path_factory.mktemp("view") / "logs"
    Pod(hosts=3).write_run(logs / "healthy")
    Pod(hosts=3, slow=[Slow(1, 3000)], clock_offset_us={1: 700}).write_run(logs / "slow")
    Pod().write_run(logs.parent / "logs-secret")
    return logs


@pytest.fixture(scope="module")
def view(logdir):
    with serving(logdir) as view:
        yield view


def events_in(view, query, start, end):
    """Zooms in until each slice is one event."""
    found = set()
    for name, first, last, count in slices(view.ask("slices", **query, start=start, end=end)):
        if count == 1:
            found.add((name, first, last))
        else:
            found |= events_in(view, query, first, min(last + NS / 1000, end))
    return found


@pytest.mark.parametrize("kind", ["jax", "pytorch", "tpu"])
def test_a_range_has_the_events_of_the_export(kind, tmp_path):
    path = {
        "jax": lambda: RECORDED / "jax-3rank-slow1",
        "pytorch": lambda: unpack_case("torch-ddp-slow-loader", tmp_path),
        "tpu": lambda: Pod("tpu", late_steps={1: 1}, clock_offset_us={1: 900}).write_run(tmp_path),
    }[kind]()
    with serving(path) as view:
        report = view.ask("report", run=".")
        host, bounds = report["hosts"][1], report["timeline"]["stepBoundsMs"]
        start, end = (0.7 * bounds[step] + 0.3 * bounds[step + 1] for step in (2, 4))
        shift, query = host["startMs"], {"run": ".", "host": host["name"]}
        query |= {"rows": row_ranges(view.ask("tracks", **query)["tracks"]), "columns": 4096}
        shown = sorted(events_in(view, query, start - shift, end - shift))
        coarse = view.ask("slices", **query | {"columns": 3}, start=start - shift, end=end - shift)
    events = [e for e in exported(path, host["name"]) if e["end"] > start and e["start"] < end]
    expected = sorted({(e["name"], e["start"], e["end"]) for e in events})
    assert len(shown) > 30 and [name for name, *_ in shown] == [name for name, *_ in expected]
    assert [time + shift for _, *times in shown for time in times] == pytest.approx(
        [time for _, *times in expected for time in times], abs=2 * NS
    )
    counts = [count for *_, count in slices(coarse)]
    assert sum(counts) == len(events) > len(counts)


def test_search_goes_round_in_both_directions(view, logdir):
    query = {"run": "slow", "host": "node00", "text": "TRAIN 10"}
    first = view.ask("search", **query, start=0, id=-1)
    assert (first["matches"], first["place"], first["event"]["name"]) == (8, 0, "train 100")
    query |= {"start": first["event"]["startMs"], "id": first["event"]["id"]}
    assert view.ask("search", **query)["event"]["name"] == "train 101"
    assert view.ask("search", **query, backwards=1)["event"]["name"] == "train 107"
    assert view.ask("search", **query | {"text": "nothing"}) == {"matches": 0, "place": 0}


def test_instants_at_one_time_can_be_told_apart(tmp_path):
    space = Space()
    for name in "abc":
        space.plane("/host:CPU").line(1).add(name, US, US)
    with serving(space.write(tmp_path / "node.xplane.pb")) as view:
        answer = view.ask("slices", run=".", host="node", rows="0.0.9", columns=9, start=0, end=1)
    assert sorted(name for name, *_ in slices(answer)) == ["a", "b", "c"]


def test_the_diff_and_the_export_are_those_of_the_commands(view, logdir):
    diff = json.loads(run("diff", logdir / "healthy", logdir / "slow", "--json").stdout)
    assert view.ask("diff", a="healthy", b="slow")["stepTimeChange"] == diff["step_time_change"] > 0
    options = "--option", "hosts=node01", "--option", "steps=102-103"
    chosen = view.ask("export", run="slow", hosts="node01", steps="102-103")
    assert chosen == tool("trace_viewer", logdir / "slow", *options)


def test_new_runs_and_verdicts_are_listed_and_nothing_is_written(tmp_path):
    def listed():
        return {entry["name"]: entry["tone"] for entry in view.ask("runs")["runs"]}

    with serving(tmp_path) as view:
        assert listed() == {}
        slow = Pod(hosts=3, slow=[Slow(1, 3000)]).write_run(tmp_path / "plugins/profile/one")
        assert listed() == {"plugins/profile/one": ""}
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
        made = view.ask("report", run="plugins/profile/one")
        view.ask("tracks", run="plugins/profile/one", host="node01")
        assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
        run("merge", slow, "--out", slow / "podprof")
        wait_for(lambda: listed() == {"plugins/profile/one": "bad"}, "the verdict")
        assert view.ask("report", run="plugins/profile/one")["timeline"] == made["timeline"]


def test_summaries_alone_give_the_timeline(tmp_path):
    for trace in Pod().write(tmp_path):
        run("summarize", trace, "--out", tmp_path / trace.name.replace("xplane.pb", "summary"))
        trace.unlink()
    with serving(tmp_path) as view:
        assert len(view.ask("report", run=".")["timeline"]["strips"]) == 4
        assert "podprof fetch" in view.get("/api/tracks", run=".", host="node00")[1]


def test_the_memory_cap(view, logdir):
    need = view.ask("tracks", run="slow", host="node00")["memoryShare"] * (4 << 30)
    with serving(logdir, "--memory", str(int(1.5 * need))) as small:
        for host in "node00", "node01", "node00":
            assert small.ask("tracks", run="slow", host=host)["memoryShare"] > 0.5
    with serving(logdir, "--memory", "1K") as tiny:
        status, text = tiny.get("/api/tracks", run="slow", host="node00")
    assert status == 422 and "node00.xplane.pb needs about" in text and "--memory" in text


@pytest.mark.parametrize("route", ["report", "tracks", "export", "diff"])
def test_runs_outside_the_path_are_refused(view, logdir, route):
    for name in "..", "../logs-secret", "%2E%2E/logs-secret", "slow/../..", f"{logdir}-secret":
        status, text = view.get(f"/api/{route}", run=name, a=name, b="slow", host="node00")
        assert (status, "there is no run" in text) == (422, True)


def test_files_and_links_outside_the_path_are_refused(logdir, tmp_path):
    secret = logdir.with_name("logs-secret")
    (tmp_path / "linked").symlink_to(secret)
    shutil.copytree(logdir / "healthy", tmp_path / "mixed")
    (tmp_path / "mixed/node01.xplane.pb").unlink()
    (tmp_path / "mixed/node01.xplane.pb").symlink_to(secret / "node01.xplane.pb")
    with serving(tmp_path) as view:
        assert [entry["id"] for entry in view.ask("runs")["runs"]] == ["mixed"]
        assert "there is no run" in view.get("/api/report", run="linked")[1]
        assert "leads out of" in view.get("/api/tracks", run="mixed", host="node01")[1]
        for path in "/mixed/node00.xplane.pb", "/../logs-secret/node00.xplane.pb":
            assert view.get(path)[0] == 404


def test_a_job_that_cannot_be_read_says_why(tmp_path):
    jobs = tmp_path / "logs/podprof/jobs"
    for name in "linked", "newer":
        (jobs / name).mkdir(parents=True)
    (tmp_path / "history.json").write_text('{"format": 1, "job": "secret"}')
    (jobs / "linked/history.json").symlink_to(tmp_path / "history.json")
    (jobs / "newer/incidents.json").write_text('{"format": 99}')
    (jobs / "outside").symlink_to(tmp_path)
    with serving(tmp_path / "logs") as view:
        linked, newer = view.ask("jobs")["jobs"]
    assert "leads out of" in linked["problem"] and "history" not in linked
    assert "incidents.json has format 99" in newer["problem"]


def test_on_loopback_the_host_must_be_loopback(view):
    assert view.address == f"http://127.0.0.1:{view.port}/"
    for host, status in [
        ("localhost:9000", 200),
        ("[::1]:9000", 200),
        ("example.test", 403),
        ("localhost.example.test", 403),
        ("127.0.0.1.example.test", 403),
    ]:
        assert view.get("/api/runs", {"Host": host})[0] == status, host


def test_beyond_loopback_the_token_is_needed(logdir):
    with serving(logdir, "--listen", "0.0.0.0:0") as view:
        token = view.address.partition("?token=")[2]
        assert len(token) == 32
        assert view.get("/")[0] == view.get("/api/runs", token="0" * 32)[0] == 403
        assert view.get("/api/runs", {"Host": "example.test"}, token=token)[0] == 200


@pytest.mark.parametrize(
    "change, message",
    [
        ({"columns": 10**6}, "'columns' takes a number"),
        ({"start": "nan"}, "'start' takes a number"),
        ({"rows": "0.0.9999"}, "at most 512 rows"),
        ({"rows": "0.3.1"}, "'rows' takes ranges"),
        ({"host": "../healthy/node00"}, "has no trace"),
    ],
)
def test_a_bad_request_is_explained(view, change, message):
    query = {"run": "slow", "host": "node00", "rows": "0.0.1", "columns": 9, "start": 0, "end": 1}
    status, text = view.get("/api/slices", **query | change)
    assert status in (400, 422) and message in text


def test_a_damaged_trace_and_a_missing_path_are_named(tmp_path):
    (tmp_path / "node.xplane.pb").write_bytes(Pod().space(0).encode()[:500])
    with serving(tmp_path) as view:
        for route in "report", "tracks":
            assert "node.xplane.pb" in view.get(f"/api/{route}", run=".", host="node")[1]
    assert f"cannot open {tmp_path}/none" in run("view", tmp_path / "none", code=1).stderr
