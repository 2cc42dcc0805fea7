"""The daemons and their commands: today's outputs, and a pod that is only partly upgraded."""

import interface
import pytest
from podprof import BINARY
from session import use_everything


@pytest.fixture(scope="module")
def promised(released, tmp_path_factory):
    found = use_everything(tmp_path_factory.mktemp("pod"), released, [released] * 3, released)
    assert {"capture.traces[].checksum: string", "metric podprof_active_runs: gauge"} <= found
    return found


@pytest.mark.parametrize(
    ("workers", "commands"),
    [("new new new", "new"), ("old old old", "old"), ("new old new", "new")],
    ids=["all upgraded", "only the collector upgraded", "all but one worker upgraded"],
)
def test_todays_collector_serves(promised, released, tmp_path, workers, commands):
    program = {"old": released, "new": BINARY}
    workers = [program[age] for age in workers.split()]
    interface.assert_kept(promised, use_everything(tmp_path, BINARY, workers, program[commands]))
