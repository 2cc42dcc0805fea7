"""Reads [[FIGURE, FILES]] as JSON on stdin, and prints the figures of this Python's reference."""

import functools
import importlib.metadata
import json
import pathlib
import re
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).parents[1] / "support"))

import oracle
from parity import FIGURES
from xspace import decode, field

SIGNED_TAG = b"\x20"


def with_signed_ids(data):
    """The references read an iterator id from 2^63 up as 0, unless it is stored as signed."""
    for plane in map(decode, decode(data)[1]):
        for stat in (decode(decode(entry)[2][0]) for entry in plane[5]):
            if plane[2] == [b"/host:CPU"] and stat[2] in ([b"id"], [b"parent_id"]):
                key = re.escape(field(1, sum(stat[1])))
                data = re.sub(rb"(%b)\x18(?=[\x80-\xff]{9}\x01)" % key, rb"\1" + SIGNED_TAG, data)
    return data


def with_current_op_stat(data):
    """The references no longer know "level 0". An unknown field keeps the message's length."""
    return data.replace(field(2, "level 0"), field(2, "tf_op") + field(15, 0))


# The same trace, spelled so that it does not trigger a fault of the reference.
REWRITES = {
    "tf_data_bottleneck_analysis": with_signed_ids,
    "tensorflow_stats": with_current_op_stat,
}


@functools.cache
def answer(tool, files):
    packages = importlib.metadata.distributions()
    old = any("tensorflow" in p.name and p.version.startswith("2.11.") for p in packages)
    paths = [pathlib.Path(file) for file in files]
    with tempfile.TemporaryDirectory() as scratch:
        copies = [pathlib.Path(scratch, path.name) for path in paths]
        for path, copy in zip(paths, copies, strict=True):
            copy.write_bytes(REWRITES.get(tool, bytes)(path.read_bytes()))
        return oracle.answer(tool, copies, group=old)


jobs = [(FIGURES[name], tuple(files)) for name, files in json.load(sys.stdin)]
json.dump([figure.read(answer(figure.tool, files)) for figure, files in jobs], sys.stdout)
