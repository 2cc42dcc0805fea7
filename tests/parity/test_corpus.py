"""Other people's accelerator traces, in $PODPROF_CORPUS. Nothing from them is stored here."""

import functools
import os
import pathlib

import parity
import pytest
from references import TF211_MISSING, python_of

pytestmark = pytest.mark.skipif(
    "PODPROF_CORPUS" not in os.environ, reason="PODPROF_CORPUS is not set"
)

FIGURES_BY_SET = {
    "cpu": {"2.19": "host ops, input ops, tf.data"},
    "nvidia": {
        "2.11": "pod step time, host op totals",
        "2.19": "kernel totals, memory peaks, tf.data",
    },
    "rocm": {"2.19": "kernel totals, memory peaks", "xprof": "device ops"},
    "tpu": {"2.19": "memory peaks", "xprof": "device op rates"},
}
CORPUS = os.environ.get("PODPROF_CORPUS")
FILES = sorted(pathlib.Path(CORPUS).glob("*/*.xplane.pb")) if CORPUS else []
CHECKS = [
    (path, *check)
    for path in FILES
    for check in parity.checks(FIGURES_BY_SET.get(path.parent.name.partition("-")[0], {}))
]


def label(value):
    return value.parent.name if isinstance(value, pathlib.Path) else value


@functools.cache
def answers_of(reference):
    wanted = [(path, figure) for path, asked, figure in CHECKS if asked == reference]
    answers = parity.ask(python_of(reference), [(figure, [path]) for path, figure in wanted])
    return dict(zip(wanted, answers, strict=True))


@pytest.mark.parametrize(("path", "reference", "figure"), CHECKS, ids=label)
def test_figure_equals_the_reference(path, reference, figure):
    if reference == "2.11" and "PODPROF_TF211" not in os.environ:
        pytest.skip(TF211_MISSING)
    expected = answers_of(reference)[path, figure]
    assert expected
    found = parity.ours(figure, [path])
    if figure == "host op totals":  # The reference lists only its first rows.
        found = {name: row for name, row in found.items() if name in expected}
    assert not parity.differences(found, expected)
