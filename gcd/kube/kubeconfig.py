"""Choosing a cluster and a user from kubeconfig files, by kubectl's rules.

kubernetes_asyncio's merger is not used: it lets the last file's current-context win, where kubectl
takes the first's, and its errors quote whole user entries.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gcd.kube.errors import failure

MAX_FILE_BYTES = 16 * 2**20

_Entry = TypeVar("_Entry")


class ClusterEntry(msgspec.Struct, rename="kebab", omit_defaults=True):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[dict[str, Any]] = []


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class ExecEntry(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    provide_cluster_info: bool = False
    install_hint: str | None = None


class ProviderEntry(msgspec.Struct):
    name: str = ""
    config: dict[str, Any] | None = None


class UserEntry(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: ExecEntry | None = None
    auth_provider: ProviderEntry | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @property
    def provider_settings(self) -> dict[str, str]:
        """As text, though YAML reads an unquoted client-id or expiry as a number or a time."""
        config = (self.auth_provider and self.auth_provider.config) or {}
        return {key: str(value) for key, value in config.items() if value is not None}


class _ContextEntry(msgspec.Struct):
    cluster: str
    user: str = ""
    namespace: str = ""


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    contexts: list[dict[str, Any]] | None = None
    clusters: list[dict[str, Any]] | None = None
    users: list[dict[str, Any]] | None = None


@dataclass(frozen=True, repr=False)
class Context:
    """One context, with the paths in its entries made absolute."""

    files: tuple[Path, ...]
    name: str
    namespace: str
    cluster_name: str
    cluster: ClusterEntry
    user: UserEntry
    user_name: str
    user_file: Path  # the one that has the user's entry

    @property
    def origin(self) -> str:
        return _origin(self.files)


def find_files(explicit: str | None) -> tuple[Path, ...]:
    """The files to merge. A named kubeconfig that is missing never means some other cluster."""
    names = [explicit] if explicit else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    named = tuple(Path(os.path.expanduser(name)) for name in names if name)
    found = tuple(path for path in named or (default_file(),) if os.path.exists(path))
    if named and not found:
        raise failure(f"{_origin(named)} does not exist")
    return found


def default_file() -> Path:
    return Path(os.path.expanduser("~/.kube/config"))


def load_context(paths: tuple[Path, ...], name: str | None) -> Context:
    files = {path: _parse(path) for path in paths}
    name = name or next((f.current_context for f in files.values() if f.current_context), None)
    if not name:
        known = _known(files, "context")
        raise failure(f"{_origin(paths)} has no current context; pass --context ({known})")
    context, _ = _entry(files, "context", name, _ContextEntry)
    cluster, file = _entry(files, "cluster", context.cluster, ClusterEntry)
    cluster.certificate_authority = _beside(file, cluster.certificate_authority)
    user = UserEntry()
    if context.user:
        user, file = _entry(files, "user", context.user, UserEntry)
        user.token_file = _beside(file, user.token_file)
        user.client_certificate = _beside(file, user.client_certificate)
        user.client_key = _beside(file, user.client_key)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = _beside(file, user.exec.command)
    return Context(
        paths, name, context.namespace, context.cluster, cluster, user, context.user, file
    )


def context_names(paths: tuple[Path, ...]) -> list[str]:
    return _names({path: _parse(path) for path in paths}, "context")


def read_file(path: str | Path, role: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a valid path"
        raise failure(f"cannot read {role} {path}: {cause.lower()}") from None
    if len(content) > MAX_FILE_BYTES:
        raise failure(f"{role} {path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    return content


def _parse(path: Path) -> _File:
    try:
        document = YAML(typ="safe", pure=True).load(read_file(path, "kubeconfig"))
        return msgspec.convert({} if document is None else document, _File)
    except msgspec.ValidationError as error:
        raise failure(f"{path} is not a kubeconfig: {error}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        # The parser's own text quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise failure(f"kubeconfig {path} is not valid YAML{place}") from None


def _entry(
    files: dict[Path, _File], section: str, name: str, shape: type[_Entry]
) -> tuple[_Entry, Path]:
    """The first entry of that name, and the file that has it."""
    for path, file in files.items():
        for item in getattr(file, f"{section}s") or ():
            if item.get("name") != name:
                continue
            fields = item.get(section) or {}
            if isinstance(fields, dict):
                fields = {key: value for key, value in fields.items() if value is not None}
                for key, value in fields.items():
                    if str(key).endswith("-data") and isinstance(value, str):
                        fields[key] = "".join(value.split())  # base64 may be folded
            try:
                return msgspec.convert(fields, shape), path.absolute()
            except msgspec.ValidationError as error:
                raise failure(f"kubeconfig {path}: {section} {name!r}: {error}") from None
    raise failure(f"{_origin(tuple(files))} has no {section} {name!r} ({_known(files, section)})")


def _names(files: dict[Path, _File], section: str) -> list[str]:
    items = [item for file in files.values() for item in getattr(file, f"{section}s") or ()]
    return sorted({item["name"] for item in items if isinstance(item.get("name"), str)})


def _known(files: dict[Path, _File], section: str) -> str:
    return f"its {section}s: {', '.join(_names(files, section)) or 'none'}"


def _origin(paths: tuple[Path, ...]) -> str:
    return "kubeconfig " + os.pathsep.join(map(str, paths))


def _beside(file: Path, path: str) -> str:
    return str(file.parent / path) if path else ""
