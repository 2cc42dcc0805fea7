"""Pod security acts on pods, so these look at what the controllers get to make."""

import podprof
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


def test_pytorch_and_its_worker_share_one_directory_at_one_path(plane):
    pod = plane.pods("torch-train-", 4)[0]
    worker, train = pod["spec"]["initContainers"][0], pod["spec"]["containers"][0]
    settings = {entry["name"]: entry.get("value") for entry in worker["env"] + train["env"]}
    directory = settings["KINETO_IPC_SOCKET_DIR"]
    assert settings["PODPROF_TARGET"] == f"kineto:{directory}"
    for container in worker, train:
        assert {"name": "podprof-kineto", "mountPath": directory} in container["volumeMounts"]
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    assert plane.get("secret", volumes["podprof-key"]["secret"]["secretName"])["data"]
    shipped = (podprof.ROOT / "deploy/share/podprof/kineto.conf").read_text().strip()
    config = plane.get("configmap", volumes["kineto"]["configMap"]["name"])
    assert config["data"] == {"kineto.conf": shipped}
    selector = plane.get("service", pod["spec"]["subdomain"])["spec"]["selector"]
    assert selector.items() <= pod["metadata"]["labels"].items()


def test_workers_get_only_their_own_key(plane):
    assert list(plane.get("secret", "podprof-worker")["data"]) == ["worker.key"]
