"""The real helm and kubectl, and the workloads that they install."""

import json
import os
import subprocess

from gcd.sandbox import binaries, bodies
from gcd.sandbox.waiting import wait_until


class Helm:
    def __init__(self, plane, folder):
        self._plane = plane
        self._folder = folder

    def run(self, namespace, *args, driver="secret"):
        command = [binaries.tool("helm"), *args, "--namespace", namespace]
        _run([*command, "--kubeconfig", self._plane.kubeconfig], self._folder, HELM_DRIVER=driver)

    def install(self, release, namespace, *objects, driver="secret"):
        """Install or upgrade. An object is a body, or a template's text."""
        chart = self._folder / f"{namespace}-{release}"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
        texts = (each if isinstance(each, str) else json.dumps(each, indent=1) for each in objects)
        (chart / "templates/all.yaml").write_text("\n---\n".join(texts))
        flags = ("--history-max=1", "--disable-openapi-validation")
        self.run(namespace, "upgrade", "--install", release, chart, *flags, driver=driver)
        return objects

    def revisions(self, release, namespace, kind="Secret"):
        found = self._plane.api.list("v1", kind, namespace, selector=f"owner=helm,name={release}")
        assert found
        return found

    def lose(self, release, namespace, kind="Secret"):
        """Delete a release's records, and leave its objects."""
        for revision in self.revisions(release, namespace, kind):
            self._plane.api.delete(revision)


def kubectl(plane, namespace, *args, text=None):
    command = [binaries.tool("kubectl"), *args, "--namespace", namespace]
    command += ["--kubeconfig", plane.kubeconfig]
    return _run(command, plane.folder, text, KUBECTL_APPLYSET="true")


def _run(command, home, text=None, **variables):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), **variables}
    done = subprocess.run(command, env=env, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def charted_deployment(name, namespace, release, template=None):
    """A Deployment as `helm create` writes it, with Helm's labels on its Pods too."""
    body = bodies.deployment(name, namespace, template)
    labels = {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": release}
    body["metadata"]["labels"] = labels
    body["spec"]["template"]["metadata"]["labels"] = {"app": name, **labels}
    return body


def pods_of(api, deployment):
    name, namespace = (deployment["metadata"][key] for key in ("name", "namespace"))
    return wait_until(lambda: api.list("v1", "Pod", namespace, selector=f"app={name}"), what="Pods")


def set_ready(api, deployment, ready=True):
    """Do a kubelet's part, and wait for the real controllers to count it."""
    for pod in pods_of(api, deployment):
        condition = {"type": "Ready", "status": str(ready)}
        api.patch_status(pod, {"phase": "Running", "conditions": [condition]})
    wait_until(
        lambda: bool(api.get(deployment)["status"].get("readyReplicas")) is ready,
        what="the Deployment's status",
    )
