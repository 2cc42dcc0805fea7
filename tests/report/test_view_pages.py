"""The pages of `podprof view`."""

import contextlib
import http.server
import json
import threading
import urllib.parse

import podprof
import pytest
from pages import HOLE, HOSTILE, facts, photograph, rows, shown_range
from synthetic import EPOCH_NS, US, Pod, Slow
from view_client import exported, serving, slices

SLOW_TPU = Pod("tpu", hosts=3, slow=[Slow(host=1, device=1, extra_us=3000)])


def wait_for_events(page):
    page.wait_for("#event-lanes .peer")
    page.wait_for_paint()
    page.wait_for("#event-lanes[aria-busy=false]")


def find(page, text):
    page.type("#search", text)
    page.press("Enter")
    page.wait_until("document.querySelector('#matches').textContent")


def slices_drawn(page, host):
    """What the server last sent the page of that host."""
    return list(slices(json.loads(page.last_answer("/api/slices", f"host={host}"))))


@pytest.mark.parametrize(
    "case, host, event, where",
    [
        ("llm-slow-device", "node2", "ffi_call.3", "train_llm.py:71"),
        ("torch-fsdp-slow-compute", "rank1", "aten::mm", ""),
        ("tpu", "node01", "tanh.1", ""),
    ],
)
def test_from_a_finding_to_its_moment_and_on_to_one_event(page, tmp_path, case, host, event, where):
    path = SLOW_TPU.write_run(tmp_path) if case == "tpu" else podprof.unpack_case(case, tmp_path)
    with serving(path) as view:
        page.open(view.address)
        page.wait_for(".moment")
        place = [text.startswith(host) for text in page.texts(".finding > :first-child")].index(
            True
        )
        page.click(f".finding:nth-of-type({place + 2}) .moment")
        start, end = shown_range(page)
        assert facts(page, "#detail")["Core"].startswith(host)
        page.click("#detail .open")
        wait_for_events(page)

        events = [e for e in exported(path, host) if e["end"] > start and e["start"] < end]
        shift = next(h for h in view.ask("report", run=".")["hosts"] if h["name"] == host)[
            "startMs"
        ]
        drawn = slices_drawn(page, host)
        assert len(drawn) > 10
        for name, first, _, _ in drawn:
            assert any(e["name"] == name and abs(e["start"] - first - shift) < 2e-6 for e in events)

        find(page, event)
        if page.text("#detail h3").startswith("end: "):  # of the op that is under way
            page.press("Enter")
            page.wait_until("!document.querySelector('#detail h3').textContent.startsWith('end: ')")
        assert page.text("#detail h3").startswith(event) and where in page.text("#detail h3")
        shown = facts(page, "#detail")
        arguments = {row["Argument"]: row["Value"] for row in rows(page, "#detail")}
        first = min(
            (e for e in events if e["name"] == event and e["start"] >= start),
            key=lambda e: e["start"],
        )
        assert shown["Host"] == host
        assert arguments == {name: str(value) for name, value in first["args"].items()}
        assert float(shown["Start"].split()[0]) == pytest.approx(
            first["start"], abs=first["dur"] / 1e4
        )

        page.click("#path")
        page.wait_until("location.hash.includes('path=1')")
        detail = page.text("#detail")
        assert page.complaints() == []
        page.open(page.evaluate("location.href"))
        page.wait_for("#detail h3")
        wait_for_events(page)
        assert page.text("#detail") == detail and not HOLE.search(page.text("#timeline"))
        page.leave()


@contextlib.contextmanager
def notebook_proxy(view):
    """Serves the view below a path, as a notebook's proxy does, and yields that address."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            assert path.startswith("/user/proxy/")
            pairs = dict(urllib.parse.parse_qsl(query))
            status, body = view.get(path[len("/user/proxy") :], {"Host": "hub.test"}, **pairs)
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/user/proxy/"
        finally:
            server.shutdown()


def test_a_token_and_a_proxys_path_reach_every_request(page, tmp_path):
    run = SLOW_TPU.write_run(tmp_path / "logs/one")
    page.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    with serving(run.parent, "--listen", "0.0.0.0:0") as view, notebook_proxy(view) as address:
        page.open(f"{address}?{view.address.partition('?')[2]}")
        page.wait_for("#runs a")
        page.follow("#runs a")
        page.wait_for(".moment")
        for control in ".moment", "#open-host":
            page.click(control)
        wait_for_events(page)
        page.click("#event-lanes canvas", y=0.08)
        page.wait_until("document.querySelector('#detail dt')?.textContent === 'Host'")
        page.click("#export")
        hosts, steps = page.evaluate("[...new FormData(document.forms[0]).values()]")
        page.press("Enter")
        saved = tmp_path / "podprof-timeline.json"
        podprof.wait_for(saved.exists, "the download")
        page.leave()
    assert hosts.startswith("node01,") and steps
    options = "--option", f"hosts={hosts}", "--option", f"steps={steps}"
    assert json.loads(saved.read_text()) == podprof.tool("trace_viewer", run, *options)


def test_runs_appear_and_can_be_compared(page, tmp_path):
    Pod("tpu", hosts=3).write_run(tmp_path / "before")
    with serving(tmp_path) as view:
        page.open(view.address)
        page.wait_for("[data-run=before]")
        run = SLOW_TPU.write_run(tmp_path / "after")
        podprof.run("merge", run, "--out", run / "podprof")
        page.wait_for("#runs .tag.bad")
        assert "node01 (TPU:1) slows the job" in page.text("#runs tr:has([data-run=after])")
        page.click("[data-run=before]")
        page.click("[data-run=after]")
        page.wait_for("#diff h2")
        assert page.text("#diff h2") == "B's step is 43% longer than A's"
        assert rows(page, "#diff .changes > :first-child")[0]["Part of the budget"] == "waiting"
        page.leave()


def test_a_jobs_history_and_its_incidents_with_their_stacks(page, tmp_path):
    SLOW_TPU.write_run(tmp_path / "plugins/profile/auto")
    job = tmp_path / "podprof/jobs/llm"
    job.mkdir(parents=True)
    times = [EPOCH_NS + second * 10**9 for second in range(0, 600, 10)]
    points = [
        {"start_ns": time, "steps": 10_000 // step, "step_time_ms": step, "longest_ms": step}
        for time, step in zip(times, [100] * 40 + [250] * 20, strict=True)
    ]
    (job / "history.json").write_text(json.dumps({"format": 1, "points": points}))
    stack = {"count": 3, "traces": ["node01"], "where": "data.py:7", "frames": [HOSTILE, "main"]}
    incident = {"kind": "slowdown", "text": HOSTILE, "run": "auto", "stacks": [stack]}
    incident |= {"since_ns": times[40], "noticed_ns": times[42]}
    with serving(tmp_path) as view:
        page.open(view.address)
        page.wait_for(".job canvas")
        page.click(".job canvas", x=0.9)
        assert "40 steps of 250 ms" in page.texts("#tooltip")[0]
        (job / "incidents.json").write_text(json.dumps({"format": 1, "incidents": [incident]}))
        page.wait_for(".incident")
        page.click(".incident summary")
        assert page.text(".stack-group p") == "3 ranks · at data.py:7 · node01 and 2 more"
        assert page.text(".stack-group pre") == f"{HOSTILE}\nmain" and page.texts("b") == []
        photograph(page, view.address, "runs")
        page.wait_for(".incident a")
        page.follow(".incident a")
        page.wait_for("h1")
        assert page.text("h1").startswith("TPU:1 of node01")
        page.leave()


def test_names_stay_text(page, tmp_path):
    name = "<b>&run=#%41<img src=x>"
    pod = Pod("tf-cpu", hosts=3, slow=[Slow(host=1, extra_us=3000)])
    pod.write(tmp_path / name)[1].unlink()
    space = pod.space(1)
    space.plane("/host:CPU").line(99, HOSTILE).add(HOSTILE, US, 9000 * US, **{HOSTILE: HOSTILE})
    space.write(tmp_path / name / f"{name}.xplane.pb")
    with serving(tmp_path) as view:
        page.open(view.address)
        page.wait_for("#runs a")
        assert page.text("#runs a") == name and page.texts("b, img") == []
        page.follow("#runs a")
        page.wait_for("#pod-lanes .named")
        assert page.text("#pod-lanes .named") == name
        page.click("#pod-lanes .named button")
        wait_for_events(page)
        find(page, HOSTILE)
        assert page.text("#detail h3") == HOSTILE and HOSTILE in page.text("#event-lanes")
        assert rows(page, "#detail") == [{"Argument": HOSTILE, "Value": HOSTILE}]
        assert page.texts("b, img") == []
        page.leave()
