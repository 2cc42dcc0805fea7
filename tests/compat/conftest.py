import pathlib
import subprocess

import pytest

pytest.register_assert_rewrite("interface", "session")

HERE = pathlib.Path(__file__).parent
COMMITS = [line for line in (HERE / "releases.txt").read_text().splitlines() if line[0] != "#"]


@pytest.fixture(scope="session", params=COMMITS, ids=lambda commit: commit[:7])
def release(request):
    """The prefix under which a release is installed."""
    done = subprocess.run([HERE / "install_release", request.param], stdout=subprocess.PIPE)
    if done.returncode:
        pytest.fail(f"cannot build the release {request.param}", pytrace=False)
    return pathlib.Path(done.stdout.decode().strip())


@pytest.fixture(scope="session")
def released(release):
    """Its program."""
    return release / "bin/podprof"
