"""`capture --targets`, which needs no daemons."""

import json

import podprof
import pytest
from pod import Pod, by_name, statuses


def capture(pod, targets, *args, code=0):
    words = ["--targets", targets, "--logdir", pod.logdir, "--duration", "50ms", *args]
    return podprof.run("capture", *words, code=code)


def test_it_gives_the_verdict_and_says_that_clocks_are_not_measured(tmp_path):
    with Pod(tmp_path) as pod:
        addresses = pod.start_targets(count=3).addresses
        done = capture(pod, ",".join(addresses), "--run", "direct")
        assert "is never overwritten" in capture(pod, addresses[0], "--run=direct", code=1).stderr
    assert "clocks are not measured" in done.stderr
    verdict = json.loads((pod.run_dir("direct") / "podprof/verdict.json").read_text())
    assert verdict["findings"][0]["traces"] == [addresses[1].replace(":", "_")]
    assert verdict["summary"][0] in done.stdout and "report.html" in done.stdout
    assert pod.manifest("direct")["headline"].startswith("straggler")


def test_a_target_that_is_down_is_named_and_the_rest_kept(tmp_path):
    with Pod(tmp_path) as pod:
        (address,) = pod.start_targets().addresses
        down = f"localhost:{podprof.free_port()}"
        receipt = json.loads(capture(pod, f"{address},{down}", "--json", code=3).stdout)
        assert statuses(receipt) == {"127.0.0.1": "stored", "localhost": "missing"}
        assert "is down" in by_name(receipt)["localhost"]["cause"]
        assert "is down" in capture(pod, down, code=1).stderr
    assert len(list(pod.logdir.glob("plugins/profile/*"))) == 1


@pytest.mark.parametrize(
    "targets", ["localhost", "localhost:1,localhost:1", "n[1-9999]:1", "../x:1", ""]
)
def test_bad_targets_are_refused(tmp_path, targets):
    capture(Pod(tmp_path), targets, code=2)
    assert not (tmp_path / "logs").exists()
