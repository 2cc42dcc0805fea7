"""Uses XProf as its web page does: presses Capture if given an address, then opens the run.

Usage: xprof_ui.py LOGDIR [HOST:PORT]
Prints a JSON object of each listed host and the number of steps in its timeline.
"""

import gzip
import json
import os
import sys
import types

from werkzeug.test import Client
from xprof import profile_plugin


def get(route, **query):
    response = Client(plugin.get_plugin_apps()[route]).get(route, query_string=query)
    zipped = response.headers.get("Content-Encoding") == "gzip"
    body = gzip.decompress(response.data) if zipped else response.data
    assert response.status_code == 200, body
    return json.loads(body)


def count_steps(host):
    events = get("/data", run=run, tag="trace_viewer", host=host)["traceEvents"]
    return sum(event.get("name", "").startswith("train") for event in events)


answer = open(os.dup(1), "w")
os.dup2(2, 1)  # The capture call prints what it saves.

flags = types.SimpleNamespace(master_tpu_unsecure_channel="")
context = types.SimpleNamespace(logdir=sys.argv[1], data_provider=None, flags=flags)
plugin = profile_plugin.ProfilePlugin(context)
for address in sys.argv[2:]:
    get("/capture_profile", service_addr=address, duration=1000)
(run,) = get("/runs")
hosts = [listed["hostname"] for listed in get("/hosts", run=run, tag="trace_viewer")]
with answer:
    json.dump({host: count_steps(host) for host in hosts}, answer)
