"""podprof-slurm-merge against a merge on one machine."""

import re

import pytest
from podprof import RECORDED
from synthetic import Pod, Slow

SRUN = "--nodes 3 --ntasks 3"
SUMMARY_TOOLS = """overview_page input_pipeline_analyzer tensorflow_stats kernel_stats pod_viewer
    tf_data_bottleneck_analysis""".split()


def make_run(kind, directory):
    if kind == "recorded":
        return RECORDED / "tf219-4rank-tfdata-slow2"
    offsets = {2: 40_000}
    pod = Pod(kind, hosts=8, slow=[Slow(5, 3000)], clock_offset_us=offsets)
    return pod.write_run(directory)


def merge_both_ways(cluster, run, code=0):
    here = cluster.sh(f"podprof merge '{run}' --out '{run}.here'", code=code)
    spread = cluster.sh(f"podprof-slurm-merge '{run}' '{run}.spread' {SRUN}", code=code)
    assert spread.stdout == here.stdout.replace(".here", ".spread")
    assert "verdict.json" in cluster.sh(f"ls '{run}.here'").stdout
    return spread


@pytest.mark.parametrize("kind", ["recorded", "jax-gpu", "tpu"])
def test_gives_the_same_bytes_as_a_local_merge(cluster, tmp_path, kind):
    run = f"/home/trainee/my {kind} run"
    cluster.head.copy_in(make_run(kind, tmp_path / "run"), run)
    assert "srun failed" not in merge_both_ways(cluster, run).stderr
    cluster.sh(f"diff -rq --exclude summaries '{run}.here' '{run}.spread'")
    assert ".xplane" not in cluster.sh(f"ls '{run}.spread/summaries'").stdout
    for tool in SUMMARY_TOOLS:
        outputs = [
            cluster.sh(f"podprof tool {tool} '{path}'").stdout
            for path in (run, f"{run}.spread/summaries")
        ]
        assert outputs[0] == outputs[1], tool


def test_names_a_damaged_trace_and_a_missing_host(cluster, tmp_path):
    run = make_run("tpu", tmp_path / "run")
    damaged, missing, *_ = sorted(run.glob("*.xplane.pb"))
    damaged.write_bytes(damaged.read_bytes()[:1001])
    missing.unlink()
    cluster.head.copy_in(run, "/home/trainee/holed")
    said = merge_both_ways(cluster, "/home/trainee/holed", code=3).stderr
    named = re.findall(r"warning: (\S+) is left out", said)
    assert named == [path.name.removesuffix(".xplane.pb") for path in (damaged, missing)]
    # The cause quotes the path by which the merge opened the damaged file.
    for name in ("op_stats.json", "pod_viewer.json", "verdict.json"):
        spread = cluster.sh(f"cat holed.spread/{name}").stdout
        here = cluster.sh(f"cat holed.here/{name}").stdout
        assert spread.replace("holed.spread/summaries/", "holed/") == here
