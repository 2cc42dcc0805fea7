"""A running `podprof view`, and what it and the export say of a trace's events."""

import array
import base64
import contextlib
import http.client
import json
import subprocess
import urllib.parse

from podprof import BINARY, tool


class View:
    def __init__(self, address):
        self.address = address
        self.port = urllib.parse.urlsplit(address).port

    def get(self, path, headers=(), method="GET", **query):
        """The status and the body. The path goes as it is."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 120)) as link:
            link.request(method, f"{path}?{urllib.parse.urlencode(query)}", headers=dict(headers))
            answer = link.getresponse()
            return answer.status, answer.read().decode()

    def ask(self, route, **query):
        status, body = self.get(f"/api/{route}", **query)
        assert status == 200, body
        return json.loads(body)


@contextlib.contextmanager
def serving(path, *options):
    command = [BINARY, "view", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield View(process.stdout.readline().strip())
        finally:
            process.terminate()
    assert process.returncode == 0


def row_ranges(tracks):
    return ",".join(f"{index}.0.{track['rows']}" for index, track in enumerate(tracks))


def slices(answer):
    """Each slice of a SliceList, as its name, start, end and count of events."""
    for row in answer["rows"]:
        times = array.array("d", base64.b64decode(row["times"]))
        facts = array.array("I", base64.b64decode(row["facts"]))
        names = [answer["names"][name] for name in facts[1::4]]
        yield from zip(names, times[::2], times[1::2], facts[2::4], strict=True)


def exported(path, host):
    """The host's events in trace_viewer's export, with `start` and `end` in milliseconds."""
    events = tool("trace_viewer", path, "--option", f"hosts={host}")["traceEvents"]
    return [
        event | {"start": event["ts"] / 1e3, "end": (event["ts"] + event.get("dur", 0)) / 1e3}
        for event in events
        if event["ph"] != "M"
    ]
