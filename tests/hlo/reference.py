"""Prints what the XLA tools are compared with: memory curves and peaks if this Python
has TensorFlow, and names, live buffers and text if it has XProf. To remake the stored answers:

    for name in tensorflow jax; do
        PYTHONPATH=tests/support:tests/parity tests/frameworks/isolated.sh $(./dev venv $name) \\
            tests/hlo/reference.py > tests/fixtures/hlo/expected-$name.json
    done

Given traces, it answers for those instead, and XProf adds their op profiles.
"""

import importlib.util
import json
import pathlib
import sys

from oracle import answer
from xla_parity import RECORDED_WITH_HLO, instructions, live_buffers, memories

IS_XPROF = importlib.util.find_spec("xprof") is not None


def ask(tool, trace, **options):
    return answer(tool, [trace], options)


def about_modules(trace):
    names = sorted(ask("hlo_proto", trace)["module_bytes"])
    views = {name: ask("memory_viewer", trace, module_name=name) for name in names}
    if not IS_XPROF:
        return {"memory": memories(views.values())}
    modules = {}
    for name, view in views.items():
        text = ask("graph_viewer", trace, module_name=name)["text"]
        modules[name] = {"live": live_buffers(view), "text": instructions(text)}
    return {"modules": modules}


def everything(trace):
    result = {"about_modules": about_modules(trace)}
    if IS_XPROF:
        profiles = [ask("op_profile", trace, group_by=key) for key in ("program", "category")]
        result["op_profile"] = profiles[0] | profiles[1]
    return result


if __name__ == "__main__":
    answers = {path: everything(pathlib.Path(path)) for path in sys.argv[1:]} or {
        name: about_modules(path) for name, path in RECORDED_WITH_HLO.items()
    }
    print(json.dumps(answers, indent=1))
