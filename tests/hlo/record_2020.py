"""Records tests/fixtures/hlo/tf23.hlo_proto.pb, a module from the XLA of 2020, and XLA's own text
of it. Run it under tests/frameworks/isolated.sh with Python 3.8 and tensorflow-cpu 2.3.1."""

import os
import pathlib
import shutil
import tempfile

import tensorflow as tf

FOLDER = pathlib.Path(__file__).parents[1] / "fixtures/hlo"


@tf.function(experimental_compile=True)
def layers(x, weights):
    for _ in tf.range(3):
        x = tf.tanh(x @ weights)
    return tf.nn.softmax(x)


with tempfile.TemporaryDirectory() as dump:
    os.environ["XLA_FLAGS"] = f"--xla_dump_to={dump} --xla_dump_hlo_as_proto --xla_dump_hlo_as_text"
    layers(tf.ones((64, 128)), tf.ones((128, 128)))
    for suffix, name in ("hlo.pb", "tf23.hlo_proto.pb"), ("txt", "tf23.txt"):
        [made] = pathlib.Path(dump).glob(f"*after_optimizations.{suffix}")
        shutil.copyfile(made, FOLDER / name)
