"""The chart, installed by the real helm. There is no kubelet, so `Release` plays its part."""

import base64
import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from gcd.sandbox import binaries
from gcd.sandbox.errors import SandboxError
from tests.support.deploying import CHART, ROOT, helm, is_allowed, wait_allowed

RBAC = "rbac.authorization.k8s.io"


@contextmanager
def released(plane, namespace, gcd):
    """A `Release` in an existing namespace, of which no later test's commands find a trace."""
    release = Release(plane, namespace, gcd)
    try:
        yield release
    finally:
        for daemon in gcd.daemons:
            daemon.kill()
        release.helm("uninstall", "gcd", "--ignore-not-found")
        plane.api.delete("v1", "ConfigMap", "gcd", namespace)
        plane.api.delete("coordination.k8s.io/v1", "Lease", "gcd", namespace)


class Release:
    """The release `gcd`. Its daemon and its commands run through `gcd`, such as `offline_gcd`.

    release.install("-f", release.values_for(config_text))
    access = release.responder(keep=True)  # or exec=True, restore=True, for the journal
    daemon = release.start()
    gcd.run("status", kubeconfig=access)
    """

    def __init__(self, plane, namespace, gcd):
        self.plane, self.api, self.namespace, self.gcd = plane, plane.api, namespace, gcd
        self.user = f"system:serviceaccount:{namespace}:gcd"
        self.root = gcd.folder / "root"  # the container's /
        self.config = self.root / "etc/gcd/config/config.yaml"
        self.responder_name = None
        self._ports = gcd.free_port(), gcd.free_port()
        self.status_page = f"http://127.0.0.1:{self._ports[1]}"
        with suppress(SandboxError):  # a plane may have no audit log
            self._since = plane.audit.mark()

    def helm(self, *args, check=True):
        return helm(*args, "-n", self.namespace, "--kubeconfig", self.plane.kubeconfig, check=check)

    def install(self, *args, chart=CHART):
        """Install or upgrade. A running daemon sees a new config after `mount()`."""
        return self.helm("upgrade", "--install", "gcd", chart, *args)

    def values_for(self, text, *flags):
        """The values file that `gcd rbac` makes of a config's text."""
        config, values = self.gcd.folder / "gcd.yaml", self.gcd.folder / "values.yaml"
        config.write_text(text)
        words = ("rbac", "-c", config, "-o", "values", *flags)
        done = self.gcd.run(*words, kubeconfig=self.plane.kubeconfig)
        assert done.returncode == 0, done.stderr
        values.write_text(done.stdout)
        return values

    def responder(self, **rights):
        """The kubeconfig of a new user, who replaces the `responders`, with `responderRights`."""
        user = self.plane.new_user()
        self.responder_name = user.name
        subjects = [{"kind": "User", "name": user.name, "apiGroup": RBAC}]
        flags = [f"--set-json=responders={json.dumps(subjects)}"]
        flags += [f"--set=responderRights.{key}={json.dumps(on)}" for key, on in rights.items()]
        self.install("--reuse-values", *flags)
        wait_allowed(self.api, user.name, "list", "pods", namespace=self.namespace)
        if rights.get("read", True):
            wait_allowed(self.api, user.name, "list", "nodes")
        return self.plane.write_kubeconfig(token=user.token)

    def allows(self, user, verb, resource, **attributes):
        return is_allowed(self.api, user, verb, resource, **attributes)

    def account(self):
        """A kubeconfig for gcd's own ServiceAccount."""
        return self.plane.write_kubeconfig(token=self._token(), namespace=self.namespace)

    def paste(self, command):
        """Run a printed command in a shell, as an administrator. Its folder has `config`."""
        tools = self.gcd.folder / "bin"
        if not tools.exists():
            tools.mkdir()
            (self.gcd.folder / "config").symlink_to(ROOT / "config")
            for name in ("helm", "kubectl"):
                (tools / name).symlink_to(binaries.tool(name))
        path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.gcd.folder,
            env={
                **os.environ,
                "PATH": path,
                "HOME": str(self.gcd.folder / "home"),
                "KUBECONFIG": str(self.plane.kubeconfig),
            },
            capture_output=True,
            text=True,
            timeout=120,
        )

    def get(self, kind, name, api_version="v1"):
        return self.api.get(api_version, kind, name, self.namespace)

    def pod(self):
        return self.get("Deployment", "gcd", "apps/v1")["spec"]["template"]

    def mount(self):
        """Write the Pod's volumes under `root`, as a kubelet does at the start and on a change."""
        spec = self.pod()["spec"]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            folder = self.root / mount["mountPath"][1:]
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in self._files(volumes[mount["name"]]).items():
                for path in ("/etc/gcd", "/var/lib/gcd"):
                    text = text.replace(path, f"{self.root}{path}")
                text = text.replace(":8080", f"127.0.0.1:{self._ports[0]}")
                (folder / "draft").write_text(text.replace(":8081", f":{self._ports[1]}"))
                (folder / "draft").replace(folder / name)

    def start(self, ready=True):
        """Run the Pod's container from its spec, as the chart's ServiceAccount."""
        self.mount()
        spec, account = self.pod()["spec"], self.root / "serviceaccount"
        (container,) = spec["containers"]
        account.mkdir(exist_ok=True)
        (account / "token").write_text(self._token())
        (account / "namespace").write_text(self.namespace)
        (account / "ca.crt").write_bytes(self.plane.certificate.path.read_bytes())
        env = {item["name"]: item["value"] for item in container["env"]}
        env |= {
            "GCD_CONFIG": f"{self.root}{env['GCD_CONFIG']}",
            "GCD_SERVICE_ACCOUNT_DIR": account,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": self.plane.port,
            "KUBECONFIG": None,
        }
        wait_allowed(self.api, self.user, "list", "apiservices", group="apiregistration.k8s.io")
        assert container["args"] == ["run"]
        daemon = self.gcd.start(config=False, kubeconfig=False, env=env, ready=False)
        daemon._listen = f"127.0.0.1:{self._ports[0]}"
        if ready:
            daemon.wait_ready()
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert daemon.get(container[probe]["httpGet"]["path"]).status == 200
        return daemon

    def show_pod(self, kubelet):
        """Make a ready Pod on a `Kubelet`, through which `history` reaches the journal."""
        pod = kubelet.run_pod("gcd", self.namespace, self.config, self.pod()["metadata"]["labels"])
        return self.api.patch_status(pod, {"conditions": [{"type": "Ready", "status": "True"}]})

    def requests(self):
        """What the daemon has asked of the server, on a plane with an audit log."""
        return self.plane.audit.events(self._since, user=self.user)

    def _token(self):
        name = self.pod()["spec"]["serviceAccountName"]
        path = self.api.path("v1", "ServiceAccount", name, self.namespace)
        return self.api.request("POST", f"{path}/token", {"spec": {}}).json()["status"]["token"]

    def _files(self, volume):
        if "configMap" in volume:
            return self.get("ConfigMap", volume["configMap"]["name"])["data"]
        if "secret" in volume:
            data = self.get("Secret", volume["secret"]["secretName"])["data"]
            return {name: base64.b64decode(value).decode() for name, value in data.items()}
        if claim := volume.get("persistentVolumeClaim"):
            assert self.get("PersistentVolumeClaim", claim["claimName"])
        return {}
