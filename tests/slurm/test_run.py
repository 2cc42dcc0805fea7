"""The README's command, on a JAX job that knows nothing of podprof."""

import re

from podprof import ROOT, wait_for
from slurm_jobs import NODES

TRAIN = """
import os, time
import jax, numpy as np
from jax.experimental import multihost_utils

jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(cluster_detection_method="slurm")
while not multihost_utils.process_allgather(np.array(os.path.exists("finish"))).any():
    if jax.process_index() == 1:
        time.sleep(0.05)
    time.sleep(0.02)
"""


def test_the_readmes_command_names_the_slow_node_and_its_line(cluster):
    command = re.search(r"^srun podprof run .*", (ROOT / "README.md").read_text(), re.M)[0]
    cluster.sh("cat >train.py", input=TRAIN)
    no_cloud = "JAX_PLATFORMS=cpu NO_GCE_CHECK=true TPU_SKIP_MDS_QUERY=1"
    job = cluster.submit(f"export PATH=/opt/jax/bin:$PATH {no_cloud}\n{command}")
    wait_for(lambda: "The report: " in job.output(), "the verdict", timeout=300)
    assert re.search(r"node2_rank1 slows the job .*train\.py:10\)", job.output()), job.output()
    stacks = cluster.nodes[2].json("podprof stacks --json", user="trainee")
    named = sorted(name for group in stacks["groups"] for name in group["traces"])
    assert named == [f"{node}_rank{rank}" for rank, node in enumerate(NODES)]
    cluster.sh("touch finish")
    assert job.exit_code() == 0
    assert "podprof: warning" not in job.output()
    for node in cluster.nodes:
        assert node.sh("pgrep -au trainee -f podprof", code=None).stdout == ""
        assert node.sh("find /tmp/podprof-2000 -mindepth 1").stdout == ""
    cluster.sh("rm -r podprof-logs; ls .podprof/keys/worker.key")
    for node in cluster.nodes:
        node.sh("rm -rf /var/tmp/podprof-2000")


def test_a_killed_rank_is_named_though_slurm_ends_the_others(cluster):
    rank = "timeout --preserve-status -s KILL $((SLURM_PROCID == 1 ? 5 : 500))"
    train = f"{rank} podprof-example 127.0.0.1:0 $SLURM_PROCID node1 1; exit $?"
    job = cluster.submit(f"srun --kill-on-bad-exit podprof run -- bash -c '{train}'")
    assert job.exit_code() != 0
    (incident,) = cluster.head.json("podprof incidents --logdir ~trainee/podprof-logs --json")[
        "incidents"
    ]
    assert (incident["kind"], incident["traces"]) == ("death", ["node2_rank1"])
    for node in cluster.nodes:
        node.sh("rm -rf /var/tmp/podprof-2000")
