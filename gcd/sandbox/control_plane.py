"""etcd, kube-apiserver and kube-controller-manager as local processes, on loopback."""

import base64
import itertools
import json
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gcd.sandbox import binaries
from gcd.sandbox.api import Api
from gcd.sandbox.audit import AuditLog, audit_policy
from gcd.sandbox.certificates import self_signed
from gcd.sandbox.errors import SandboxError
from gcd.sandbox.processes import Child, is_listening, reserved_port, scratch_folder

CONTROLLERS = (
    "namespace",
    "pvc-protection",
    "pv-protection",
    "persistentvolume-binder",
    "ephemeral-volume",
)
SPARE_USERS = 200
# The API server dials a webhook Service's cluster IP, and this range stays on the machine.
SERVICE_RANGE = "127.77.0.0/16"


@dataclass(frozen=True)
class User:
    name: str
    token: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)


class ControlPlane:
    """A real API server with no nodes, for the length of a `with` block.

    `api` acts as the user "sandbox" and `kubeconfig` as "admin", so the audit log tells
    the set-up from the program under test.
    """

    def __init__(
        self,
        version: str = binaries.DEFAULT_VERSION,
        *,
        audit: bool = False,
        apiserver_flags: Sequence[str] = (),
    ) -> None:
        self.version = version
        self.admin = User("admin")
        self.controller_manager: Child | None = None
        self._audited = audit
        self._apiserver_flags = apiserver_flags
        self._sandbox_user = User("sandbox")
        self._manager_user = User("controller-manager")
        self._spare_users = [User(f"user-{n}") for n in reversed(range(SPARE_USERS))]
        self._serial = itertools.count()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def audit(self) -> AuditLog:
        if not self._audited:
            raise SandboxError("this control plane was started without audit=True")
        return AuditLog(self.folder / "audit.log", self.api)

    def new_user(self) -> User:
        """A user that has not been handed out before, with no rights until a role is bound."""
        if not self._spare_users:
            raise SandboxError(f"all {SPARE_USERS} spare users are taken")
        return self._spare_users.pop()

    def write_kubeconfig(
        self,
        path: Path | None = None,
        *,
        token: str | None = None,
        server: str | None = None,
        namespace: str | None = None,
        user: dict[str, Any] | None = None,
    ) -> Path:
        """Write a kubeconfig, by default the admin's. `user` replaces the whole user entry."""
        path = path or self.folder / f"kubeconfig-{next(self._serial)}"
        authority = base64.b64encode(self.certificate.path.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        context = {"cluster": "sandbox", "user": "sandbox"}
        if namespace:
            context["namespace"] = namespace
        if user is None:
            user = {"token": token or self.admin.token}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def kill_apiserver(self) -> None:
        self.apiserver.kill()

    def start_apiserver(self) -> None:
        """Start the API server, always on the same port and data, and wait until it is ready."""
        flags = [
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate.path}",
            f"--tls-private-key-file={self.certificate.key_path}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self._signer.path}",
            f"--service-account-signing-key-file={self._signer.key_path}",
            f"--service-account-issuer={self.url}",
            "--disable-admission-plugins=ServiceAccount",
        ]
        if self._audited:
            flags += [
                f"--audit-policy-file={self.folder / 'audit-policy.json'}",
                f"--audit-log-path={self.audit.path}",
                "--audit-log-maxsize=100000",  # in MB: never rotate under a reader
            ]
        self.apiserver = self._spawn("kube-apiserver", [*flags, *self._apiserver_flags])
        self.apiserver.wait_for(self.api.is_ready, "the API server to be ready")

    def lose_all_data(self) -> None:
        """Start again from an empty etcd, so that resourceVersions go back as in a restore."""
        self.kill_apiserver()
        self.etcd.kill()
        self._start_etcd()
        self.start_apiserver()

    def restart_apiserver(self) -> None:
        self.kill_apiserver()
        self.start_apiserver()

    def start_controller_manager(
        self,
        *,
        garbage_collector: bool = False,
        controllers: Sequence[str] = CONTROLLERS,
        flags: Sequence[str] = (),
        wait: bool = True,
    ) -> Child:
        """Start the controller manager, in place of any that is running.

        With the collector, `wait` lasts until it collects. Pass False where it is meant to stall.
        """
        self.stop_controller_manager()
        chosen = [*controllers, "garbagecollector"] if garbage_collector else controllers
        manager = self.controller_manager = self._spawn(
            "kube-controller-manager",
            [
                f"--kubeconfig={self.write_kubeconfig(token=self._manager_user.token)}",
                "--leader-elect=false",
                "--secure-port=0",
                f"--controllers={','.join(chosen)}",
                *flags,
            ],
        )
        if wait:
            collects = "garbagecollector" in chosen
            sign = "Proceeding to collect garbage" if collects else "Caches are synced"
            manager.wait_for(lambda: sign in manager.log(), "the controller manager to start")
        return manager

    def stop_controller_manager(self) -> None:
        if self.controller_manager:
            self.controller_manager.kill()
            self.controller_manager = None

    def _start(self) -> None:
        self.folder = self._cleanup.enter_context(scratch_folder())
        self.port = self._cleanup.enter_context(reserved_port())
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate = self_signed(self.folder, "apiserver")
        self._signer = self_signed(self.folder, "service-accounts")
        self._write_tokens()
        policy = audit_policy(self._sandbox_user.name)
        (self.folder / "audit-policy.json").write_text(json.dumps(policy))
        self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig")
        self.api = Api(self.url, self._sandbox_user.token, self.certificate.path)
        self._cleanup.callback(self.api.close)
        self._start_etcd()
        self.start_apiserver()
        self.apiserver.wait_for(
            lambda: self.api.exists("v1", "Namespace", "default"), "the default namespace"
        )

    def _write_tokens(self) -> None:
        masters = (self.admin, self._sandbox_user, self._manager_user)
        rows = [f"{user.token},{user.name},{user.name},system:masters" for user in masters]
        rows += [f"{user.token},{user.name},{user.name}" for user in self._spare_users]
        (self.folder / "tokens.csv").write_text("\n".join(rows) + "\n")

    def _start_etcd(self) -> None:
        data = self._cleanup.enter_context(scratch_folder(in_memory=True))
        port = self._cleanup.enter_context(reserved_port())
        peer_url = f"http://127.0.0.1:{self._cleanup.enter_context(reserved_port())}"
        self.etcd_url = f"http://127.0.0.1:{port}"
        self.etcd = self._spawn(
            "etcd",
            [
                f"--data-dir={data}",
                f"--listen-client-urls={self.etcd_url}",
                f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={peer_url}",
                f"--initial-advertise-peer-urls={peer_url}",
                f"--initial-cluster=default={peer_url}",
                f"--quota-backend-bytes={8 << 30}",
            ],
        )
        self.etcd.wait_for(lambda: is_listening(port), "etcd to listen")

    def _spawn(self, program: str, flags: Sequence[str]) -> Child:
        log_path = self.folder / f"{program}-{next(self._serial)}.log"
        child = Child([binaries.server(program, self.version), *flags], log_path)
        self._cleanup.callback(child.kill)
        return child
