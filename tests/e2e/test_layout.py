"""The code's layers: who may include whom, and who may call whom."""

import graphlib
import subprocess

import podprof


def symbols(path, which):
    listed = subprocess.check_output(["nm", "-gP", which, path], text=True)
    return {line.split()[0] for line in listed.splitlines()}


def test_the_collectors_files_do_not_call_one_another_in_a_circle():
    objects = podprof.BINARY.parent / "CMakeFiles/collector.dir"
    sources = [path.relative_to(podprof.ROOT) for path in podprof.ROOT.glob("collector/**/*.c")]
    home = {
        symbol: source
        for source in sources
        for symbol in symbols(objects / f"{source}.o", "--defined-only")
    }
    calls = {
        source: {home[s] for s in symbols(objects / f"{source}.o", "--undefined-only") if s in home}
        for source in sources
    }
    assert sum(map(len, calls.values())) > len(sources)
    graphlib.TopologicalSorter(calls).prepare()  # raises CycleError, which names the files


def test_the_worker_cannot_include_the_collector(tmp_path):
    def check(header):
        (tmp_path / "worker/new.c").write_text(f'#include "{header}"\n')
        script = podprof.ROOT / "cmake/check_includes.cmake"
        command = ["cmake", f"-DROOT={tmp_path}", "-P", script]
        return subprocess.run(command, capture_output=True, text=True)

    (tmp_path / "worker").mkdir()
    assert check("net/loop.h").returncode == 0
    refused = check("collector/core/collector.h")
    assert refused.returncode != 0
    assert "worker/new.c includes collector/core/collector.h" in " ".join(refused.stderr.split())
