import os
import pathlib

import pytest
import trace_processor
from podprof import RECORDED, run
from synthetic import Pod
from xspace import Space, read_events


def assert_imports(*paths):
    found = trace_processor.query(
        run("tool", "trace_viewer", *paths, text=False).stdout,
        problems="SELECT group_concat(name) FROM stats WHERE severity != 'info' AND value > 0",
        slices="SELECT count(*) FROM slice",
        unnamed="SELECT count(*) FROM slice JOIN thread_track t ON track_id = t.id JOIN thread "
        "USING (utid) JOIN process USING (upid) WHERE process.name IS NULL",
    )
    count = sum(1 for path in paths for _ in read_events(path.read_bytes()))
    assert found == {"problems": None, "slices": count, "unnamed": 0}


def test_a_real_run_of_four_hosts():
    assert_imports(*RECORDED.glob("tf219-4rank-tfdata-slow2/*.pb"))


@pytest.mark.parametrize("kind", ["jax-gpu", "tpu"])
def test_a_synthetic_run_of_four_hosts(kind, tmp_path):
    assert_imports(*Pod(kind, hosts=4, jitter=0.05, memory=True, sparse_cores=1).write(tmp_path))


def test_overlaps_deep_nests_and_slivers(tmp_path):
    space = Space()
    overlaps, nests, slivers = (space.plane("/host:CPU").line(i) for i in range(3))
    for i in range(700):
        overlaps.add("overlap", i * 1000, (i + 100) * 1000)
        nests.add("nest", i * 1000, (2000 - i) * 1000)
        slivers.add("" if i % 2 else "sliver", i * 370, i * 370 + i % 5 * 300)
    assert_imports(space.write(tmp_path / "odd.xplane.pb"))


@pytest.mark.skipif("PODPROF_CORPUS" not in os.environ, reason="PODPROF_CORPUS is not set")
def test_the_public_traces():
    paths = pathlib.Path(os.environ["PODPROF_CORPUS"]).glob("*/*.xplane.pb")
    for path in sorted(paths):
        if not path.parent.name.startswith("corrupt"):
            assert_imports(path)
