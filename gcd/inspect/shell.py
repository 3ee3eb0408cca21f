"""Commands that are safe to paste, whatever the cluster's names hold."""

import json
import shlex
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Owner
from gcd.kube.paths import object_path

if TYPE_CHECKING:
    from gcd.kube.cluster import KubeCluster


def quote(word: str) -> str:
    """One shell word, with no raw control character: a terminal would act on it."""
    if word.isprintable():
        return shlex.quote(word)
    raw = word.encode(errors="replace")
    spelled = (chr(b) if 32 <= b < 127 and chr(b) not in "'\\!" else f"\\{b:03o}" for b in raw)
    return f"$'{''.join(spelled)}'"


def _compact(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"))


def join(*words: str) -> str:
    return " ".join(quote(word) for word in words)


@dataclass(frozen=True)
class Shell:
    """The flags that a command was given. Those that it prints carry them too, so they reach the
    same cluster and the same gcd, as the same user.
    """

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    config: Path | None = None
    gcd_namespace: str | None = None
    gcd_name: str | None = None
    installed: bool = False  # the command took the installed gcd's config

    def connect(self) -> "AbstractAsyncContextManager[KubeCluster]":
        from gcd.kube.connect import connect

        acting = (self.as_user, self.as_groups) if self.as_user else None
        return connect(self.kubeconfig, self.context, acting)

    def kubectl(self, *words: str) -> str:
        return join("kubectl", *words, *self._flags())

    def helm(self, *words: str) -> str:
        names = {"context": "kube-context", "as": "kube-as-user", "as-group": "kube-as-group"}
        return join("helm", *words, *self._flags(names))

    def gcd(self, command: str, *words: str) -> str:
        """For the commands that talk to a cluster."""
        own = {
            "config": self.config,
            "gcd-namespace": self.gcd_namespace,
            "gcd-name": self.gcd_name,
        }
        flags = [f"--{flag}={value}" for flag, value in own.items() if value]
        asks = ["--installed"] * (command == "plan" and self.installed)
        return join("gcd", command, *asks, *words, *flags, *self._flags())

    def on(self, verb: str, kind: Kind, meta: Meta, *words: str) -> str:
        # Joined to its resource or its flag, no name can pass for a flag.
        scope = [f"--namespace={meta.namespace}"] if meta.namespace else []
        return self.kubectl(verb, f"{kind.resource}/{meta.name}", *scope, *words)

    def patch(self, kind: Kind, meta: Meta, *operations: dict[str, Any]) -> str:
        """A fix may be pasted much later, when the name belongs to another object."""
        if meta.uid:
            operations = ({"op": "test", "path": "/metadata/uid", "value": meta.uid}, *operations)
        return self.on("patch", kind, meta, "--type=json", "-p", _compact(operations))

    def remove(self, kind: Kind, meta: Meta, path: str, field: str, expected: str) -> str:
        """Remove one entry of a list, unless another has taken its place."""
        test = {"op": "test", "path": path + field, "value": expected}
        return self.patch(kind, meta, test, {"op": "remove", "path": path})

    def after_backup(self, kind: Kind, meta: Meta, command: str) -> str:
        backup = quote(f"./{kind.plural}-{meta.uid[:8]}-{meta.resource_version}.yaml")
        # The shell empties the file first, so a second paste must not reach it.
        save = f"(umask 077; set -C; {self.on('get', kind, meta, '-o', 'yaml')} > {backup})"
        return f"{save} && {command}"

    def delete(self, kind: Kind, meta: Meta, **more: Any) -> str:
        """Only the version that was examined. kubectl has no flag for that, hence --raw."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version},
            **more,
        }
        path = object_path(kind, meta.namespace, meta.name)
        # The answer may be the whole object, which may be a Secret.
        request = f"{self.kubectl('delete', '--raw', path, '-f', '-')} > /dev/null"
        return self.after_backup(kind, meta, f"{join('echo', _compact(options))} | {request}")

    def _flags(self, names: Mapping[str, str] = {}) -> list[str]:
        flags = [("kubeconfig", self.kubeconfig), ("context", self.context), ("as", self.as_user)]
        flags += [("as-group", group) for group in self.as_groups]
        return [f"--{names.get(flag, flag)}={value}" for flag, value in flags if value]


def target(kind: Kind, meta: Meta) -> str:
    """An object as gcd's commands take it."""
    return "/".join(filter(None, (kind.id, meta.namespace, meta.name)))


def spelled(owner: Owner) -> str:
    """An object, or a set of them, as gcd's commands take it."""
    kind, namespace, name, selector = owner.parts
    path = "/".join(filter(None, (kind, namespace, name)))
    return path if name else f"{path}[{selector}]"
