"""Images and containers, for suites that run under container_suite.sh."""

import functools
import json
import os
import subprocess
import uuid

from podprof import ROOT, wait_for

DOCKERFILE = ROOT / "deploy/container/Dockerfile"
LIMIT_S = 1200

# systemd gets its own branch of the cgroup tree to write in, and no other part of the host.
SYSTEMD_OPTIONS = ["--cap-add=SYS_ADMIN", "--cgroupns=private", "--tmpfs=/run", "--tmpfs=/run/lock"]
SYSTEMD_OPTIONS += ["--security-opt=apparmor=unconfined", "--env=container=docker"]
BOOT = """findmnt -nl -t cgroup,cgroup2 -o TARGET | xargs -n 1 mount -o remount,rw,bind
mount --make-rshared /
exec /lib/systemd/systemd"""


def call(*command, code=0, timeout=LIMIT_S, **options):
    """Runs a command to its end, and checks the exit code unless `code` is None."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    said = (done.stdout + done.stderr)[-6000:]
    assert code in (None, done.returncode), f"{command} exited with {done.returncode}:\n{said}"
    return done


def docker(*args, **options):
    return call("docker", *args, **options)


def unique(name):
    return f"podprof-test-{name}-{uuid.uuid4().hex[:8]}"


@functools.cache
def product_image(target=None):
    """A stage of the Dockerfile; by default the one that users get."""
    tag = f"podprof-test-{target or 'image'}"
    options = ["--build-arg", f"BASE={os.environ['PODPROF_BASE_IMAGE']}", "--force-rm"]
    options += ["--target", target] if target else []
    docker("build", *options, "-f", DOCKERFILE, "-t", tag, ROOT)
    return tag


def image_with(name, packages, base=None):
    """The base image plus Debian packages. Docker keeps it for the next run."""
    recipe = f"""FROM {base or os.environ["PODPROF_BASE_IMAGE"]}
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends {packages} && apt-get clean"""
    docker("build", "--force-rm", "-t", f"podprof-test-{name}", "-", input=recipe)
    return f"podprof-test-{name}"


@functools.cache
def packages():
    """The .deb and the tarball."""
    return call(ROOT / "dev", "package", "--no-wheels", cwd=ROOT).stdout.splitlines()


class Container:
    def __init__(self, name):
        self.name = name

    def sh(self, script, user=None, timeout=300, **options):
        command = ["exec", "-i", *(["--user", user] if user else []), self.name]
        options.setdefault("input", "")
        return docker(*command, "sh", "-ec", script, timeout=timeout, **options)

    def succeeds(self, script, **options):
        return self.sh(script, code=None, **options).returncode == 0

    def json(self, script, **options):
        return json.loads(self.sh(script, **options).stdout)

    def write(self, path, text, **options):
        self.sh(f"cat > {path}", input=text, **options)

    def copy_in(self, source, destination):
        docker("cp", source, f"{self.name}:{destination}")

    def wait_for(self, script, **options):
        wait_for(lambda: self.succeeds(script, **options), script)

    def install_deb(self):
        self.copy_in(packages()[0], "/opt/podprof.deb")
        self.sh("apt-get install -qq --no-install-recommends /opt/podprof.deb")


class Lab:
    """A network with no way out. Use it in a `with`, which removes all that it made."""

    def __init__(self):
        self.network = unique("net")
        self.made = []
        self.make("network", "--internal", self.network)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for kind, name in reversed(self.made):
            docker(kind, "rm", *(["-f"] if kind == "container" else []), name, code=None)

    def make(self, kind, *args):
        docker(kind, "create", *args)
        self.made.append((kind, args[-1]))
        return args[-1]

    def volume(self, *options):
        return self.make("volume", *options, unique("volume"))

    def run(self, *args):
        """Takes the arguments of `docker run`."""
        name = unique("container")
        self.made.append(("container", name))
        docker("run", "--detach", "--name", name, *args)
        return Container(name)

    def on_network(self, host):
        return ["--network", self.network, "--hostname", host, "--network-alias", host]

    def idle(self, image, *options):
        """On Docker's own network, where it can install packages."""
        return self.run("--init", *options, image, "sleep", "infinity")

    def boot(self, image, host, *options):
        options = [*SYSTEMD_OPTIONS, *self.on_network(host), *options]
        machine = self.run(*options, image, "sh", "-ec", BOOT)
        machine.wait_for("systemctl is-active multi-user.target")
        return machine

    def snapshot(self, container):
        image = unique("image")
        docker("commit", container.name, image)
        self.made.append(("image", image))
        return image

    def machine_image(self, name, extra_packages=""):
        """systemd, with podprof installed from the .deb and the example job beside it."""
        libraries = call("dpkg-deb", "--field", packages()[0], "Depends").stdout.split(",")
        wanted = ["systemd dbus procps", extra_packages, *(each.split()[0] for each in libraries)]
        container = self.idle(image_with(name, " ".join(wanted)))
        container.install_deb()
        container.copy_in(ROOT / "build/podprof-example", "/usr/bin")
        return self.snapshot(container)
