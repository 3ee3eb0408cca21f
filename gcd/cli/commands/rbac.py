"""`gcd rbac`"""

import json
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcd.cli.arguments.options import Format
from gcd.cli.arguments.values import require_config
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import print_document, warn
from gcd.core.model import keys
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.keys import APP_NAME
from gcd.core.model.kinds import RBAC_GROUP
from gcd.core.model.text import printable
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.cli.gather.rbac import Sources
    from gcd.inspect.config.rights import Rights
    from gcd.policy.schema import Config


class Form(StrEnum):
    YAML = "yaml"
    JSON = "json"
    VALUES = "values"


def rbac(
    shell: Shell,
    output: Annotated[
        Form,
        typer.Option("--output", "-o", help="Manifests, or a values file for the Helm chart."),
    ] = Form.YAML,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            help=f"gcd's own: the config's, where it runs, else {keys.USUAL_NAMESPACE}.",
        ),
    ] = None,
    user: Annotated[
        str | None, typer.Option(help="Bind this user, instead of gcd's ServiceAccount.")
    ] = None,
    also_read: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="A kind that owns or controls some objects. Repeatable."),
    ] = None,
    any_kind: Annotated[
        bool, typer.Option("--any-kind", help="Grant list and watch on all kinds, future ones too.")
    ] = False,
    keep_granted: Annotated[
        bool,
        typer.Option("--keep-granted", help="With -c, keep an earlier --any-kind and --also-read."),
    ] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Ask no cluster for its kinds, and guess instead.")
    ] = False,
) -> None:
    """Print the least RBAC that a config needs: that of -c, or else the installed gcd's."""
    sources = _sources(shell, namespace or shell.gcd_namespace, offline)
    config, found = sources.config, sources.found
    usual = found.home.namespace if found else keys.USUAL_NAMESPACE
    home = namespace or shell.gcd_namespace or config.instance.namespace or usual
    exact = bool(shell.kubeconfig or shell.context)
    also_read = also_read or []
    if keep_granted or not shell.config:
        also_read, any_kind = [*also_read, *sources.also_read], any_kind or sources.any_kind
    elif sources.any_kind and not any_kind:
        warn("gcd may now watch every kind, and these rules end that; give --any-kind to keep it")
    rights, notes = _work_out(config, sources.served, exact, also_read, any_kind)
    if output is Form.VALUES:
        notes += [] if shell.config else ["this holds only rights: give helm --reuse-values too"]
        documents = [_values(rights, config, shell.config)]
    else:
        subjects = [{"apiGroup": RBAC_GROUP, "kind": "User", "name": user}] if user else None
        documents = _manifests(rights, config.instance.name, home, subjects or sources.subjects)
        _warn_of_chart(sources, any_kind)
    for note in notes:
        warn(note)
    if output is Form.JSON:
        print_document({"apiVersion": "v1", "kind": "List", "items": documents}, Format.JSON)
    else:
        _print_yaml(documents, notes)


def _sources(shell: Shell, namespace: str | None, offline: bool) -> "Sources":
    from gcd.cli.gather.rbac import Sources, gather, require_kubeconfig
    from gcd.core.reading.links import is_namespace

    if namespace and not is_namespace(namespace):
        raise CommandError(f"{namespace!r} is not the name of a namespace", BAD_USAGE)
    if not (shell.config or offline):
        require_kubeconfig(shell)
        return run_async(gather(shell, None, namespace))
    config = require_config(shell.config)
    if namespace and config.instance.namespace not in (None, namespace):
        cause = f"the config's instance.namespace is {config.instance.namespace}, not {namespace}"
        raise CommandError(cause, BAD_USAGE)
    return Sources(config, shell) if offline else run_async(gather(shell, config, namespace))


def _warn_of_chart(sources: "Sources", any_kind: bool) -> None:
    from gcd.inspect.installed.remedies import Remedies

    if (found := sources.found) and found.by_helm:
        remedy = Remedies(found, sources.shell).rights(any_kind=any_kind)
        warn(
            "Helm manages this gcd's roles, so applying these would make the next helm upgrade "
            f"fail. {remedy.advice} {remedy.command}"
        )


def _work_out(
    config: "Config", served: Catalog | None, exact: bool, also_read: list[str], any_kind: bool
) -> tuple["Rights", list[str]]:
    """Unless `exact`, a kind that the cluster lacks is granted as it would be with no cluster."""
    from gcd.core.rules import Rules
    from gcd.inspect.config.offline_catalog import offline_catalog, spellings
    from gcd.inspect.config.rights import Rights

    named = list(dict.fromkeys([*spellings(config), *also_read]))
    catalog, guesses = (served, {}) if served else offline_catalog(named)
    if served and not exact:
        catalog, guesses = _with_unserved(served, named)
    notes = [
        f"GUESS: {spelling} is the resource {kind.resource}; --kubeconfig makes sure"
        for spelling, kind in guesses.items()
    ]
    notes += [
        f"left out: {catalog.why_unresolved(spelling)}"
        for spelling in named
        if not catalog.resolve(spelling)
    ]
    notes += [f"left out: discovery is failing for {g}" for g in sorted(catalog.stale_groups)]
    extra = list(filter(None, map(catalog.resolve, also_read)))
    rights = Rights(Rules(config, catalog), extra, any_kind=any_kind)
    if guesses:
        # A guess may be of either scope, and each scope has its own users.
        others = [replace(kind, namespaced=False) for kind in guesses.values()]
        rights.include(Rights(Rules(config, Catalog([*catalog.kinds.values(), *others]))))
    remedy = "run this again after adding a CRD" if served else "only --kubeconfig covers your CRDs"
    notes += [f"policy {name}: {why}, so {remedy}" for name, why in rights.open_ended.items()]
    if rights.reads_every_kind and not any_kind:
        notes.append(f"any custom resource may need a dependent, so {remedy}; or give --any-kind")
    return rights, notes + _caveats(config, any_kind)


def _with_unserved(served: Catalog, named: list[str]) -> tuple[Catalog, dict[str, Kind]]:
    from gcd.inspect.config.offline_catalog import offline_catalog

    unserved = [spelling for spelling in named if not served.candidates(spelling)]
    # With no group there is nothing to guess from, so such a kind is reported as left out.
    known, guesses = offline_catalog(spelling for spelling in unserved if "." in spelling)
    more = filter(None, map(known.resolve, unserved))
    return Catalog([*more, *served.kinds.values()], served.stale_groups), guesses


def _caveats(config: "Config", any_kind: bool) -> list[str]:
    """Where these rights leave a policy with less than it seems to have."""
    return [
        f"policy {policy.name}: under unused, one kind that gcd can't read holds every "
        "object, as any CRD that these rules lack would; give --any-kind"
        for policy in config.policies
        if policy.unused and not any_kind
    ]


def _manifests(
    rights: "Rights", name: str, home: str, subjects: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    def body(kind: str, place: dict[str, str], **fields: Any) -> dict[str, Any]:
        metadata = {**place, "labels": {APP_NAME: "gcd"}}
        version = "v1" if kind == "ServiceAccount" else f"{RBAC_GROUP}/v1"
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}

    at_home = {"name": name, "namespace": home}
    account = {"kind": "ServiceAccount", **at_home}
    subjects = subjects or [account]
    items = [body("ServiceAccount", at_home)] if account in subjects else []
    # An empty Role is printed too, so that applying it takes back what enforcing needed.
    for kind, place, rules in (
        ("ClusterRole", {"name": f"{home}:{name}"}, rights.cluster_rules()),
        ("Role", at_home, rights.home_rules()),
    ):
        role = {"apiGroup": RBAC_GROUP, "kind": kind, "name": place["name"]}
        items.append(body(kind, place, rules=rules))
        items.append(body(f"{kind}Binding", place, roleRef=role, subjects=subjects))
    return items


def _values(rights: "Rights", config: "Config", path: Path | None) -> dict[str, Any]:
    """The Helm chart's values: the rights, and the config if `path` names one.

    The installed config is left out: what the cluster shows of it lacks its receivers.
    """
    from gcd.inspect.config.rights import link_keys, ttl_keys

    rules = {"clusterRules": rights.cluster_rules(beside_chart=True), "rules": rights.home_rules()}
    if path is None:
        return {"rbac": rules}
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else None
    except (OSError, ValueError):
        text = None
    if text is None:
        raise CommandError(f"{path}: -o values needs a regular file, in UTF-8", BAD_USAGE)
    return {
        "config": text,
        "rbac": rules,
        "admission": {"linkKeys": link_keys(config), "ttlKeys": ttl_keys(config)},
    }


def _print_yaml(documents: list[dict[str, Any]], notes: list[str]) -> None:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import walk_tree

    for note in notes:
        print(f"# {printable(note)}")
    yaml = YAML()
    yaml.default_flow_style, yaml.width = None, 4096
    plain = json.loads(json.dumps(documents))  # with nothing shared, YAML makes no aliases
    walk_tree(plain)
    _quote_ambiguous(plain)
    yaml.dump_all(plain, sys.stdout)


def _quote_ambiguous(node: Any) -> None:
    """kubectl and Helm read YAML 1.1, where a name such as `no` would be a Boolean."""
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString

    from gcd.cli.render.yaml_output import needs_quotes

    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            _quote_ambiguous(value)
        elif value and (needs_quotes(value) or _has_bare_colon(value)):
            node[key] = DoubleQuotedScalarString(value)


def _has_bare_colon(text: str) -> bool:
    """Parsers of YAML 1.1 refuse `{name: gcd-system:gcd}`."""
    return ":" in text and "\n" not in text
