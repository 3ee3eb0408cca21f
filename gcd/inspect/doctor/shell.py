"""Commands that are safe to paste, whatever the cluster's names hold."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.kube.paths import object_path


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
    """Commands carry the doctor's own flags, so they reach the cluster that it examined."""

    kubeconfig: str | None = None
    context: str | None = None

    def kubectl(self, *words: str) -> str:
        return join("kubectl", *words, *self._flags())

    def gcd(self, *words: str) -> str:
        return join("gcd", *words, *self._flags())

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

    def delete(self, kind: Kind, meta: Meta) -> str:
        """Only the version that was examined. kubectl has no flag for that, hence --raw."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version},
        }
        path = object_path(kind, meta.namespace, meta.name)
        # The answer may be the whole object, which may be a Secret.
        request = f"{self.kubectl('delete', '--raw', path, '-f', '-')} > /dev/null"
        return self.after_backup(kind, meta, f"{join('echo', _compact(options))} | {request}")

    def _flags(self) -> list[str]:
        flags = {"kubeconfig": self.kubeconfig, "context": self.context}
        return [f"--{flag}={value}" for flag, value in flags.items() if value]


def target(kind: Kind, meta: Meta) -> str:
    """An object as gcd's commands take it."""
    return "/".join(filter(None, (kind.id, meta.namespace, meta.name)))
