#!/usr/bin/env bash
# Usage: container_suite.sh DIRECTORY [PYTEST_ARG]...
# Runs a suite that needs Docker. No registry is used: the base image is this system's own release.
set -euo pipefail

if ! docker info >/dev/null 2>&1; then
    echo "This suite needs Docker, and \`docker info\` fails: install it, and start its daemon." >&2
    exit 1
fi
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
export PODPROF_BASE_IMAGE=podprof-test-base:$release
if ! docker image inspect "$PODPROF_BASE_IMAGE" >/dev/null 2>&1; then
    if ((EUID != 0)); then
        echo "This suite needs the image $PODPROF_BASE_IMAGE: tag one of $release, or run as root." >&2
        exit 1
    fi
    ./dev need debootstrap
    root=$(mktemp -d)
    chmod 755 "$root"
    debootstrap --variant=minbase "$release" "$root" >/dev/null
    rm "$root"/var/cache/apt/archives/*.deb
    # As in the official images, packages start no daemons while they are installed.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    tar -C "$root" -c . | docker import - "$PODPROF_BASE_IMAGE" >/dev/null
    rm -rf --one-file-system "$root"
fi
exec /usr/bin/python3 -m pytest -rs "$@"
