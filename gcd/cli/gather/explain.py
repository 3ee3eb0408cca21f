"""Reading as much of the cluster as `gcd explain` needs for one object."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from gcd.cli.access.cluster_survey import surveyed
from gcd.cli.access.session import Session
from gcd.cli.errors import CommandError
from gcd.cli.render.output import warn
from gcd.cli.render.progress import progress
from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural
from gcd.core.reading.projection import Projector
from gcd.core.rules import Rules
from gcd.inspect.doctor.examination import Options
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import scan_cluster
from gcd.inspect.explain.explanation import explain_object
from gcd.inspect.explain.listings import Listings
from gcd.inspect.explain.model import Explanation
from gcd.inspect.explain.neighbourhood import Nearby, Neighbourhood, is_large
from gcd.kube.cluster import KubeCluster
from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_names
from gcd.ports.cluster import Cluster, ClusterError


@dataclass(frozen=True)
class Subject:
    session: Session
    catalog: Catalog
    kind: Kind
    ref: Ref
    options: Options

    async def explained(self, *, if_deleted: bool) -> Explanation:
        explanation, _ = await self._from(self.session.cluster, if_deleted)
        return explanation

    async def explained_from_nearby(self) -> Explanation | None:
        """Explain it from its neighbourhood. None if the cluster is small or more is needed."""
        cluster, ref = self.session.cluster, self.ref
        reader = Reader(cluster, self.options.timeout)
        try:
            if not await reader.call(
                partial(is_large, cluster, self.catalog.kinds[kinds.NAMESPACE])
            ):
                return None
        except ClusterError:
            return None  # the survey will say what can't be read
        rules = Rules(self.session.config or preset_config(preset_names()), self.catalog)
        projector = Projector(rules, self.kind)
        found = await reader.get(self.kind, ref.namespace, ref.name, full=projector.full)
        near = Neighbourhood.of(projector.entry(found, 0.0), rules) if found else None
        if near is None:
            return None
        explanation, world = await self._from(cast(Cluster, Nearby(cluster, near)), False)
        entry, verdict = world.index.get(ref), explanation.verdict
        if entry is None or not near.settles(entry, verdict, world):
            warn(
                f"from its surroundings alone: {verdict.outcome} ({verdict.reason}), "
                f"{verdict.message}; now reading the whole cluster, which may change that"
            )
            return None
        explanation.unseen.insert(0, near.limit)
        return explanation

    async def _from(self, source: Cluster, if_deleted: bool) -> tuple[Explanation, World]:
        kind, ref, listings = self.kind, self.ref, Listings(source, self.catalog)
        cluster = cast(KubeCluster, listings)
        reader = Reader(cluster, self.options.timeout)
        async with surveyed(replace(self.session, cluster=cluster), with_users=True) as survey:
            full = Projector(survey.world.rules, kind).full
            found = await reader.get(kind, ref.namespace, ref.name, full=full)
            if found is None:
                raise CommandError(self._missing(survey.world))
            with progress() as show:
                explanation = await explain_object(
                    survey,
                    reader,
                    kind,
                    found,
                    scan=await scan_cluster(reader, "", show, listings.whole),
                    options=self.options,
                    if_deleted=if_deleted,
                    progress=show,
                )
            return explanation, survey.world

    def _missing(self, world: World) -> str:
        shell = self.session.shell
        journal = f"If gcd deleted it, the journal has it: {shell.gcd('history')}"
        lines = [f"{self.ref} does not exist. {journal}"]
        if node := world.index.node(self.ref):
            left = plural(len(node.members), "dependent")
            lines.append(f"It has left {left} behind: {shell.gcd('plan')}")
        return "\n".join(lines)
