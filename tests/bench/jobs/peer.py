"""Times this Python's reference, without its start-up and with no cache.

Reads a request as JSON, one per line: {"files": [...], "figures": [...]}. Answers each with
{"seconds": S, "figures": {NAME: ROWS}}, where the figures are those of tests/support/parity.py.
"""

import importlib
import importlib.util
import json
import os
import pathlib
import sys
import tempfile
import time

sys.path.append(str(pathlib.Path(__file__).parents[2] / "parity"))

import oracle
from parity import FIGURES
from podprof import free_port


class TensorFlow:
    TIMED_TOOLS = "pod_viewer", "tf_data_bottleneck_analysis"

    def __init__(self):
        self.converter = oracle.load_converter()

    def convert(self, tool, paths):
        data, ok = self.converter.xspace_to_tools_data(list(map(str, paths)), tool, {})
        assert ok, f"TensorFlow refused {tool}: {data}"
        return bytes(data)

    def decode(self, tool, data):
        return oracle.decode(tool, data)


class XProf:
    TIMED_TOOLS = ("overview_page",)

    def __init__(self):
        """As XProf's server does, hands hosts to a worker of its own, here one at once per core."""
        converter = importlib.import_module("xprof.convert._pywrap_profiler_plugin")
        port = free_port()
        converter.start_grpc_server(port, len(os.sched_getaffinity(0)))
        converter.initialize_stubs(f"127.0.0.1:{port}")

    def convert(self, tool, paths):
        return oracle.xprof_convert(tool.replace("tensorflow_", "framework_op_"), paths, {})

    def decode(self, tool, data):
        if tool != "pod_viewer":
            return oracle.flatten_tables(json.loads(data))
        message = oracle.xprof_message(*oracle.PROTO_TOOLS[tool][:2])
        return oracle.plain(oracle.json_format.Parse(data, message))


def serve(peer, request, scratch):
    # A fresh directory holds no cache.
    paths = [scratch / pathlib.Path(file).name for file in request["files"]]
    for file, path in zip(request["files"], paths, strict=True):
        path.hardlink_to(file)
    start = time.perf_counter()
    answers = {tool: peer.convert(tool, paths) for tool in peer.TIMED_TOOLS}
    seconds = time.perf_counter() - start
    figures = {}
    for name in request["figures"]:
        tool, read = FIGURES[name]
        figures[name] = read(peer.decode(tool, answers.get(tool) or peer.convert(tool, paths)))
    return {"seconds": seconds, "figures": figures}


peer = XProf() if importlib.util.find_spec("xprof") else TensorFlow()
for request in map(json.loads, sys.stdin):
    with tempfile.TemporaryDirectory(dir=pathlib.Path(request["files"][0]).parents[1]) as scratch:
        print(json.dumps(serve(peer, request, pathlib.Path(scratch))), flush=True)
