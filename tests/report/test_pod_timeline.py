"""The pod timeline in report.html."""

import podprof
import pytest
from pages import HOLE, facts, merged, photograph, rows, shown_range
from synthetic import Pod, Slow

COMPUTE, WAITING, INPUT, STALLED, HOST, PATH = "0072b2 8fcbf0 e69f00 f0e442 009e73 d1007a".split()
COLOR_SHARES = """[...document.querySelectorAll('#pod-lanes .labels > :has(button)')].map(label => {
  const canvas = document.querySelector('#pod-lanes canvas'), shares = {};
  const line = new OffscreenCanvas(canvas.width, 1).getContext('2d');
  line.drawImage(canvas, 0, -label.offsetTop - %d);
  const {data} = line.getImageData(0, 0, canvas.width, 1);
  for (let at = 0; at < data.length; at += 4) {
    const rgb = data[at] << 16 | data[at + 1] << 8 | data[at + 2];
    const color = rgb.toString(16).padStart(6, '0');
    shares[color] = (shares[color] ?? 0) + 1 / canvas.width;
  }
  return [label.textContent, shares];
})"""


def painted(page, color, y=6):
    """Each row's name, and the share of its width that has the colour, `y` pixels down."""
    page.wait_for_paint()
    return [(name, shares.get(color, 0)) for name, shares in page.evaluate(COLOR_SHARES % y)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """GPU 1 of node02 takes 3 ms longer in each step of 10, and node01's clock is off."""
    directory = tmp_path_factory.mktemp("timeline")
    slow = [Slow(host=2, device=1, extra_us=3000)]
    pod = Pod("jax-gpu", hosts=3, slow=slow, clock_offset_us={1: 5000})
    return merged(directory, pod.write_run(directory / "run"))


def test_the_straggler_is_on_top_and_the_replay_has_no_waiting(page, report):
    page.open(report)
    (name, own), *others = painted(page, WAITING)
    assert (name, own) == ("node02 GPU:1", 0)
    assert [share for _, share in others] == pytest.approx([0.3] * 5, abs=0.03)
    page.click("#replay")
    assert [share < 0.02 for _, share in painted(page, WAITING)[6:]] == [True] * 6
    assert "7.02 ms instead of 9.95 ms" in page.text("#pod-lanes .across")


def test_the_critical_path_runs_through_the_straggler(page, report):
    page.open(report)
    page.click("#path")
    own, *others = (share for _, share in painted(page, PATH, y=21))
    assert own > 0.6 and max(others) < 0.1


def test_the_keyboard_leads_from_the_finding_to_who_was_last(page, report):
    page.open(report)
    page.click(".moment")
    start, end = shown_range(page)
    assert end - start == pytest.approx(20, abs=1)
    assert facts(page, "#detail")["Core"] == "node02 GPU:1"
    page.press("ArrowDown", "ArrowRight", "ArrowRight")
    assert facts(page, "#detail")["Part"] == "Waiting for others"
    last, *others = rows(page, ".arrivals")
    assert (last["Core"], last["Arrived"]) == ("node02 GPU:1last", "+3.00 ms")
    assert [row["Waited"] for row in others] == ["3.00 ms"] * 5

    page.press("w", "w", "d")
    zoomed = shown_range(page, other_than=(start, end))
    assert start < zoomed[0] and zoomed[1] - zoomed[0] < 0.8 * (end - start)


def test_the_address_holds_the_view(page, report):
    page.open(report)
    for control in ".moment", "#replay", "#path":
        page.click(control)
    page.wait_until("location.hash.includes('path=1')")
    seen = page.text("#timeline"), painted(page, COMPUTE)
    page.open(page.evaluate("location.href"))
    assert (page.text("#timeline"), painted(page, COMPUTE)) == seen
    page.open(f"{report.as_uri()}#t=9_x&span=99_-1&finding=7&bands=4_y&replay=1")
    assert len(painted(page, COMPUTE)) == 6 and not HOLE.search(page.text("main"))


@pytest.mark.parametrize(
    "case, color, named, on_top, below",
    [
        ("llm-one-loader-slow", INPUT, ["node2"], (0.4, 0.7), (0, 0.01)),
        ("llm-checkpoint", HOST, [], (0.05, 0.4), (0.05, 0.4)),
        ("llm-hang", STALLED, ["node2"], (0.45, 0.6), (0.45, 0.6)),
        ("llm-pipeline-stage", COMPUTE, ["node3"], (0.6, 0.9), (0.2, 0.45)),
    ],
)
def test_a_fault_has_its_colour(page, tmp_path, case, color, named, on_top, below):
    report = merged(tmp_path, podprof.unpack_case(case, tmp_path))
    page.open(report)
    assert page.texts("#pod-lanes .named") == named
    first, *others = (share for _, share in painted(page, color))
    assert on_top[0] <= first <= on_top[1] and below[0] <= min(others) <= max(others) <= below[1]
    photograph(page, report, case)
