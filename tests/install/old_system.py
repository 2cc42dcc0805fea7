"""A root file system with glibc 2.28 and nothing else, in which an ordinary user runs programs."""

import os
import pathlib
import platform
import shutil

from containers import call
from podprof import venv_python

CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
HOME = "/home/user"
PYTHON = "/opt/python/bin/python3"

# podprof starts itself again, so the kernel must know the emulator. From Linux 6.7, a user
# namespace can have a table of its own, which leaves the machine's alone.
WITH_EMULATOR = """mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat "/usr/lib/binfmt.d/qemu-$0.conf" > /proc/sys/fs/binfmt_misc/register
exec "$@" """


class OldSystem:
    def __init__(self, arch, directory):
        self.arch = arch
        self.home = directory / "home"
        self.home.mkdir()
        tools = pathlib.Path(venv_python("wheel")).parents[1]
        self.glibc = tools / f"{arch}-conda-linux-gnu/sysroot/lib64"
        self.python = directory / "python"
        where = ["--platform", CONDA_PLATFORMS[arch], "-p", self.python]
        where += ["--relocate-prefix", "/opt/python"]
        call("micromamba", "create", "-qy", *where, "-c", "conda-forge", "python=3.12", "pip")

    def copy_in(self, source):
        """Copies a folder to the user's home, and returns its path there."""
        shutil.copytree(source, self.home / source.name, dirs_exist_ok=True)
        return f"{HOME}/{source.name}"

    def outside(self, path):
        return self.home / os.path.relpath(path, HOME)

    def run(self, *command, python=False, **options):
        """With no network. Python, whose folder has libraries of its own, is there on request."""
        sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--uid", 1000, "--gid", 1000]
        sandbox += ["--cap-drop", "ALL", "--clearenv", "--setenv", "HOME", HOME]
        sandbox += ["--ro-bind", self.glibc, "/lib64", "--symlink", "lib64", "/lib"]
        sandbox += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"]
        sandbox += ["--bind", self.home, HOME, "--chdir", HOME]
        sandbox += ["--bind", self.python, "/opt/python"] if python else []
        if self.arch != platform.machine():
            namespace = ["unshare", "--map-root-user", "--mount"]
            sandbox = [*namespace, "sh", "-ec", WITH_EMULATOR, self.arch, *sandbox]
        return call(*sandbox, *command, **options)
