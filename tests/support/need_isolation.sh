#!/bin/sh
# Fails, with the reason, where the frameworks cannot be isolated.
if ! tests/frameworks/isolated.sh true; then
    echo "This suite needs a network namespace: allow unprivileged user namespaces, or run as root." >&2
    exit 1
fi
