"""Pod security acts on pods, so these look at what the controllers get to make."""

import pytest


@pytest.mark.parametrize(
    "prefix, count", [("podprof-collector-", 1), ("train-", 4), ("podprof-worker-", 2)]
)
def test_pods_are_admitted_and_find_what_they_mount(plane, prefix, count):
    for pod in plane.pods(prefix, count):
        for volume in pod["spec"]["volumes"]:
            if "secret" in volume:
                assert plane.get("secret", volume["secret"]["secretName"])["data"]
            elif "persistentVolumeClaim" in volume:
                assert plane.get("pvc", volume["persistentVolumeClaim"]["claimName"])


def test_the_namespace_refuses_an_ordinary_pod(plane):
    plane.pods("train-", 4)
    refusal = plane.kubectl("run", "plain", "--image=podprof", code=1).stderr
    assert 'violates PodSecurity "restricted' in refusal


def test_services_select_their_pods(plane):
    for service, prefix, count in [("podprof", "podprof-collector-", 1), ("train", "train-", 4)]:
        selector = plane.get("service", service)["spec"]["selector"]
        for pod in plane.pods(prefix, count):
            assert selector.items() <= pod["metadata"]["labels"].items()


def test_workers_get_only_their_own_key(plane):
    assert list(plane.get("secret", "podprof-worker")["data"]) == ["worker.key"]
