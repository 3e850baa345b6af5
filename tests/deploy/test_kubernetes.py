"""The manifests on a real API server, whose controllers turn them into pods."""

import pytest

from tests.deploy.files import overlay
from tests.support.kubernetes import ControlPlane
from tests.support.programs import skip_if_missing, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with skip_if_missing(), ControlPlane(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.start()
        yield cluster


@pytest.mark.parametrize(("variant", "pods", "serving"), [("single", 1, 1), ("scaled", 5, 2)])
def test_two_models_in_one_namespace_each_get_their_own_pods(
    cluster, tmp_path, variant, pods, serving
):
    namespace = f"--namespace={variant}"
    cluster.kubectl("create", "namespace", variant)
    cluster.kubectl("label", "namespace", variant, "pod-security.kubernetes.io/enforce=restricted")
    for prefix in ("fraud-", "spam-"):
        folder = overlay(tmp_path / prefix, variant, prefix)
        said = cluster.kubectl("apply", namespace, "--validate=strict", "--kustomize", folder)
        assert "Warning" not in said
    wait_until(lambda: len(cluster.get("pods", namespace)) == 2 * pods, 120)
    services = cluster.get("services", namespace)
    assert len(services) == 2
    for service in services:
        selector = ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
        chosen = cluster.get("pods", namespace, f"--selector={selector}")
        prefix = service["metadata"]["name"]
        assert [pod["metadata"]["name"][: len(prefix)] for pod in chosen] == [prefix] * serving
