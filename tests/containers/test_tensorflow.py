"""The volume that TensorFlow must share with a worker in another container."""

import pathlib

from containers import Lab, product_image
from pod import statuses
from podprof import ROOT, venv_python

# As in tests/frameworks/isolated.sh: only loopback, and no search for cloud services.
ISOLATED = (
    "--network=none -e NO_GCE_CHECK=true -e TPU_SKIP_MDS_QUERY=1 -e OMP_NUM_THREADS=1".split()
)


def start_tensorflow(lab, spool):
    """As a user of its own, on this machine's Python."""
    environment = pathlib.Path(venv_python("tensorflow")).parents[1]
    mounts = ["/usr:/usr", f"{environment}:/venv", f"{ROOT}/tests/frameworks/jobs:/jobs"]
    return lab.run(
        *[*ISOLATED, "--user=1000", "--env=HOME=/tmp", spool, "--entrypoint=/venv/bin/python"],
        *[f"--volume={mount}:ro" for mount in mounts],
        *[product_image(), "/jobs/train_tf.py", "--rank=0", "--ranks=1", "--profiler-port=9012"],
    )


def test_tensorflow_is_captured_only_through_a_shared_spool():
    with Lab() as lab:
        shared, private = (f"--volume={lab.volume()}:/spool" for _ in range(2))
        beside = ["--read-only", f"--network=container:{start_tensorflow(lab, shared).name}"]
        collector = lab.run(*beside, "--tmpfs=/tmp", product_image(), "collector", "--logdir=/tmp")
        for name, spool in [("shared", shared), ("private", private)]:
            worker = ["worker", "--target=127.0.0.1:9012", f"--job={name}", "--name=node"]
            lab.run(*beside, spool, product_image(), *worker)
        capture = "podprof capture --expect 1 --wait 4m --json --job"
        assert statuses(collector.json(f"{capture} shared")) == {"node": "stored"}
        assert "spool" in collector.sh(f"{capture} private", code=1).stderr
