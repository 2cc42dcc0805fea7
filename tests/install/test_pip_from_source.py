"""`pip install` of a git URL, by an ordinary user in a container without the checkout."""

import pytest
from containers import Lab, call, image_with, product_image
from podprof import ROOT, venv_python
from test_packages import USER, check_demo

INSTALL = """export HOME=/tmp/home; mkdir $HOME; cd; python3 -m venv venv
git config --global safe.directory /srv/podprof.git
venv/bin/pip install --no-index --find-links /srv/wheels git+file:///srv/podprof.git 2>&1"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The repository, and the packages that pip would fetch."""
    served = tmp_path_factory.mktemp("served")
    # Not shallow, since pip's partial clone of a shallow repository can loop.
    call("git", "clone", "--bare", ROOT.as_uri(), served / "podprof.git")
    download = [venv_python("wheel"), "-m", "pip", "download", "--dest", served / "wheels"]
    call(*download, "scikit-build-core", "cmake", "ninja", "py-spy")
    return served


def machine_with_pip(lab, served, name, base=None):
    machine = lab.idle(image_with(name, "git python3-venv", base=base))
    for path in served.iterdir():
        machine.copy_in(path, "/srv")
    return machine


def test_it_builds_despite_warnings_and_runs_the_demo(served):
    with Lab() as lab:
        machine = machine_with_pip(lab, served, "pip-tools", product_image("tools"))
        # A macro that is defined twice stands in for what a newer compiler warns of.
        machine.sh(f"export CFLAGS='-DTWICE=1 -DTWICE=2'\n{INSTALL}", user=USER, timeout=1200)
        machine.sh("rm -r /srv/*; ln -s /tmp/home/venv/bin/podprof /usr/local/bin")
        check_demo(machine)
        machine.sh("/tmp/home/venv/bin/py-spy --version", user=USER)


def test_without_the_build_packages_it_names_the_next_step(served):
    with Lab() as lab:
        said = machine_with_pip(lab, served, "pip").sh(INSTALL, user=USER, code=1).stdout
    assert "./dev setup build" in said and "install a wheel" in said
