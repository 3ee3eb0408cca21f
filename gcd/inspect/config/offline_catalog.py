"""A catalog for when there is no cluster to ask: the known kinds, and guesses for the rest."""

import re
from collections.abc import Iterable, Iterator

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.reading.links import plain_links
from gcd.policy.errors import ConfigError
from gcd.policy.known_kinds import KNOWN_KINDS
from gcd.policy.schema import Config

_VERSION = re.compile(r"^v\d+((alpha|beta)\d+)?(\.|$)")


def spellings(config: Config) -> Iterator[str]:
    """Every kind that a config names."""
    for policy in config.policies:
        yield from (entry.kind for entry in policy.dependents if entry.kind != "*")
        yield from (link.kind for link in plain_links(policy) if isinstance(link.kind, str))
        yield from policy.owner_kinds or ()
        yield from (finalizer.controller.kind for finalizer in policy.finalizers)
        yield from (spelling for use in policy.uses for spelling in (use.user, use.kind))


def offline_catalog(named: Iterable[str]) -> tuple[Catalog, dict[str, Kind]]:
    """Also the guess for each spelling that is not known. Versions are left empty."""
    kinds = [
        Kind(k.group, "", k.name, k.plural, k.namespaced, aliases=k.short_names)
        for k in KNOWN_KINDS
    ]
    catalog, guesses = Catalog(kinds), {}
    # `Tenant.example.com` comes first, and then `Tenant` and `tenants` mean it too.
    for spelling in sorted(set(named), key=lambda text: ("." not in text, text)):
        if not catalog.candidates(spelling):
            guesses[spelling] = guessed_kind(spelling)
            if not guesses[spelling].group:
                raise ConfigError(
                    f"kind {spelling} is not built in, so its group is unknown; "
                    f"write {guesses[spelling].name}.GROUP, or give --kubeconfig"
                )
            catalog = Catalog([*kinds, *guesses.values()])
    return catalog, guesses


def guessed_kind(spelling: str) -> Kind:
    """A namespaced kind with the usual English plural."""
    name, _, rest = spelling.partition(".")
    group, word = _VERSION.sub("", rest.lower()), name.lower()
    if word.endswith("s") and not word.endswith("ss") and name == word:
        plural = word
    elif re.search("[^aeiou]y$", word):
        plural = f"{word[:-1]}ies"
    else:
        plural = word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
    return Kind(group, "", name, plural, namespaced=True)
