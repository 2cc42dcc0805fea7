"""The interpreter that has each reference."""

import os

from podprof import venv_python

TF211_MISSING = "PODPROF_TF211 must name a Python with TensorFlow 2.11: see CONTRIBUTING.md"


def python_of(reference):
    if reference == "2.11":
        assert "PODPROF_TF211" in os.environ, TF211_MISSING
        return os.environ["PODPROF_TF211"]
    return venv_python({"2.19": "tensorflow", "xprof": "jax"}[reference])
