"""Warning that no policy follows the links that `link` or `migrate` makes."""

from pathlib import Path
from typing import TYPE_CHECKING

from gcd.cli.arguments.values import require_config
from gcd.cli.render.output import warn
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.keys import OWNER_NAME
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.model.text import some

if TYPE_CHECKING:
    from gcd.policy.schema import Policy


class Coverage:
    def __init__(self, path: Path | None) -> None:
        """Reads the config now, so that a bad one stops a command before it writes."""
        self.path = path
        self._config = require_config(path) if path else None

    def warn_of_gaps(self, catalog: Catalog, linked: list[tuple[Kind, Object]]) -> None:
        """With a config, each object must be whole: a policy may filter on any field."""

        uncovered = self._uncovered(catalog, linked)
        if not uncovered:
            return
        kinds = ", ".join(f"{{kind: {name}}}" for name in sorted({k.id for k, _ in uncovered}))
        needed = f"{{name: linked, dependents: [{kinds}], owner: gcd-labels}}"
        if self.path is None:
            warn(f"no config was given to check; the link needs a policy such as {needed}")
        else:
            names = some(
                [str(Ref(k.id, o.metadata.namespace, o.metadata.name)) for k, o in uncovered]
            )
            warn(f"no policy in {self.path} covers {names}; add one such as {needed}")

    def _uncovered(
        self, catalog: Catalog, linked: list[tuple[Kind, Object]]
    ) -> list[tuple[Kind, Object]]:
        if self._config is None:
            return linked
        from gcd.core.reading.projection import Projector
        from gcd.core.rules import Rules

        # A policy that claims the object by some other link would not follow this one.
        following = [p for p in self._config.policies if _follows_labels(p)]
        rules = Rules(self._config.model_copy(update={"policies": following}), catalog)
        projectors = {kind: Projector(rules, kind) for kind in {kind for kind, _ in linked}}
        return [
            (kind, item) for kind, item in linked if not projectors[kind].entry(item, 0.0).linkage
        ]


def _follows_labels(policy: "Policy") -> bool:
    if policy.owner is None or isinstance(policy.owner, str):
        return policy.owner == "gcd-labels"
    return OWNER_NAME in policy.owner.model_dump_json()
