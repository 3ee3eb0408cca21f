"""The helm preset against releases that the real helm installs."""

from gcd.sandbox import bodies
from tests.support.helm import Helm

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/instance: {{ .Release.Name }}}
data: {revision: "{{ .Release.Revision }}"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-kept
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-hook
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {helm.sh/hook: post-install}
"""
ADOPTIONS = {
    "argo": {"annotations": {"argocd.argoproj.io/tracking-id": "app:/ConfigMap:x/argo"}},
    "argo-label": {"labels": {"app.kubernetes.io/instance": "app"}},
    "kustomized": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}},
}


def test_only_releases_that_lost_their_storage_are_collected(
    plane, api, gcd, namespace, new_namespace, unique, tmp_path
):
    helm = Helm(plane, tmp_path)

    def install(release, **options):
        helm.install(release, namespace, TEMPLATE, **options)

    def lose(release, kind="Secret", where=namespace):
        helm.lose(release, where, kind)

    def mark(release, metadata):
        api.patch("v1", "ConfigMap", release, namespace, {"metadata": metadata})

    def resource(release):
        return bodies.config_map(release, namespace)

    by_flux, storage = unique("flux"), new_namespace()
    for release in ("lost", "upgraded", "out-of-sight", by_flux, *ADOPTIONS):
        install(release)
    install("in-maps", driver="configmap")
    lose("out-of-sight")  # as if it were stored in SQL
    mark(by_flux, {"labels": {"helm.toolkit.fluxcd.io/name": by_flux}})
    [stored] = helm.revisions(by_flux, namespace)
    name, labels = stored["metadata"]["name"], stored["metadata"]["labels"]
    api.create(bodies.secret(name, storage, labels=labels, data=stored["data"]))
    lose(by_flux)
    everything = api.names("v1", "ConfigMap", namespace)

    gcd.start({"policies": [{"preset": "helm", "namespaces": [namespace], "grace": "0s"}]})
    install("upgraded")
    for release, metadata in ADOPTIONS.items():
        mark(release, metadata)
        lose(release)
    lose("lost")
    api.wait_gone(resource("lost"))
    at_risk = [item for item in gcd.plan("--after-grace") if item["verdict"] != "keep"]
    assert [(item["name"], item["verdict"]) for item in at_risk] == [("out-of-sight", "hold")]
    assert everything - api.names("v1", "ConfigMap", namespace) == {"lost"}

    lose("in-maps", "ConfigMap")
    lose(by_flux, "Secret", storage)
    api.wait_gone(resource("in-maps"), resource(by_flux))
