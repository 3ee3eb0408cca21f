"""The objects that something reads through the API, and their look-alikes that nothing does."""

import pytest

from gcd.core.model.objects import Object
from gcd.core.reading.api_read import reader_of
from gcd.sandbox import bodies
from tests.support.core import ref_of

SETTINGS = (
    *("aws-auth", "extension-apiserver-authentication", "kubeadm-config"),
    *("kubelet-config", "cluster-autoscaler-status"),
)
PLATFORMS = ("openshift-config", "gmp-system", "gke-managed-system", "kubernetes-dashboard")
ACCOUNT, USER = {"kind": "ServiceAccount", "name": "a"}, {"kind": "User", "name": "u"}


def reader(body, named_namespaces=()):
    return reader_of(ref_of(body), Object.of(body), list(named_namespaces))


def config_map(name="c", namespace="apps", **extra):
    return bodies.config_map(name, namespace, **extra)


def secret(**extra):
    return bodies.secret("s", "apps", **extra)


def binding(*subjects):
    return bodies.binding("b", bodies.cluster_role("r"), "u") | {"subjects": list(subjects)}


@pytest.mark.parametrize(
    ("body", "who"),
    [
        (config_map("kube-root-ca.crt"), "Kubernetes"),
        (config_map("openshift-service-ca.crt"), "Kubernetes"),
        (bodies.service_account("default", "apps"), "Kubernetes"),
        *((config_map(name, "kube-system"), "the cluster") for name in SETTINGS),
        (config_map("cluster-info", "kube-public"), "kubeadm"),
        (config_map(annotations={"control-plane.alpha.kubernetes.io/leader": "{}"}), "election"),
        (config_map(labels={"grafana_dashboard": ""}), "Grafana"),
        (secret(labels={"grafana_datasource": "1"}), "Grafana"),
        (secret(labels={"argocd.argoproj.io/secret-type": "repo-creds"}), "Argo CD"),
        (config_map(labels={"app.kubernetes.io/part-of": "argocd"}), "Argo CD"),
        (config_map(labels={"workflows.argoproj.io/configmap-type": "Cache"}), "Argo Workflows"),
        (config_map("artifact-repositories"), "Argo Workflows"),
        (secret(type="helm.sh/release.v1"), "Helm"),
        (config_map(labels={"owner": "helm"}), "Helm"),
        (secret(type="bootstrap.kubernetes.io/token"), "node"),
        (secret(type="kubernetes.io/service-account-token"), "token"),
        (secret(labels={"sealedsecrets.bitnami.com/sealed-secrets-key": "active"}), "sealed"),
        *((config_map(namespace=name), "platform") for name in PLATFORMS),
        (binding(ACCOUNT, USER), "user"),
        (binding({"kind": "Group", "name": "system:serviceaccounts"}), "group"),
        (binding(), "user"),
    ],
)
def test_it_is_read_through_the_api(body, who):
    assert who in reader(body)


@pytest.mark.parametrize(
    "body",
    [
        config_map("aws-auth"),
        config_map("cluster-info"),
        config_map("default"),
        config_map(namespace="my-openshift-app"),
        config_map(labels={"app.kubernetes.io/part-of": "shop", "owner": "team"}),
        bodies.secret("kube-root-ca.crt", "apps"),
        secret(type="kubernetes.io/tls"),
        binding(ACCOUNT, ACCOUNT),
    ],
)
def test_a_look_alike_is_not(body):
    assert reader(body) == ""


def test_a_platforms_namespace_is_covered_only_by_its_own_name():
    body = config_map(namespace="openshift-config")
    assert reader(body, ["openshift-config"]) == ""
    assert reader(body, ["openshift-*"]) == "the platform"
    assert reader(config_map("aws-auth", "kube-system"), ["kube-system"]) == "the cluster"
