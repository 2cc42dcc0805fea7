"""Making pages, and reading them."""

import os
import pathlib
import re

import podprof

HOSTILE = "</script><b>"
HOLE = re.compile("NaN|undefined|Infinity|null")


def merged(tmp_path, *paths, code=0):
    podprof.run("merge", *paths, "--out", tmp_path / "out", code=code)
    return tmp_path / "out/report.html"


def rows(page, where):
    """The table's rows, as {heading: text}."""
    headings, cells = page.texts(f"{where} th"), page.texts(f"{where} td")
    starts = range(0, len(cells), len(headings))
    return [dict(zip(headings, cells[start:], strict=False)) for start in starts]


def photograph(page, report, name):
    if directory := os.environ.get("SCREENSHOTS"):
        for scheme in ("light", "dark"):
            page.open(report, scheme)
            page.wait_for("main canvas")
            page.screenshot(pathlib.Path(directory, f"{name}-{scheme}.png"))


def cloned(tmp_path, pod, hosts, slow_host):
    """Summaries of a large pod: all like `pod`'s host 0, but one like its host 1."""
    models = [tmp_path / f"model{host}.summary" for host in range(2)]
    for trace, model in zip(pod.write(tmp_path / "traces"), models, strict=True):
        podprof.run("summarize", trace, "--out", model)
    paths = [tmp_path / f"node{host:04}.summary" for host in range(hosts)]
    for host, path in enumerate(paths):
        path.hardlink_to(models[host == slow_host])
    return paths


def facts(page, where):
    return dict(zip(page.texts(f"{where} dt"), page.texts(f"{where} dd"), strict=True))


def shown_range(page, other_than=None):
    """The timeline's range in milliseconds, once the address has one, and not that one."""

    def read():
        found = re.search(r"t=([^_]+)_([^&]+)", page.evaluate("location.hash"))
        bounds = found and (float(found[1]), float(found[2]))
        return bounds != other_than and bounds

    return podprof.wait_for(read, "the address to change")
