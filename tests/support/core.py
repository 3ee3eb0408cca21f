"""The pure core on a table top: an index, a server that may differ from it, and a clock."""

import itertools
from functools import partial

from gcd.core.decide import Need, decide
from gcd.core.facts import World
from gcd.core.index.owners import KindState
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Object, kind_id
from gcd.core.model.queries import Current, Discovery, Lookup, Selected, Unknown
from gcd.core.model.refs import Alone, Ref
from gcd.core.reading.projection import Projector
from gcd.core.rules import Rules
from gcd.inspect.config.offline_catalog import offline_catalog
from gcd.policy.schema import Config
from gcd.policy.selector import parse_selector
from gcd.sandbox import bodies

START = 1_800_000_000.0
CATALOG = Catalog(
    [
        *offline_catalog([])[0].kinds.values(),
        Kind("example.com", "v1", "Tenant", "tenants", namespaced=False),
        Kind("example.com", "v1", "Widget", "widgets", namespaced=True),
    ]
)
POLICY = {
    "name": "tenants",
    "dependents": [{"kind": "*"}],
    "owner": {"kind": "Tenant", "name": {"label": "tenant"}},
}


def tenant(name, **extra):
    return bodies.resource("example.com/v1", "Tenant", name, **extra)


def ref_of(body):
    metadata = body["metadata"]
    kind = kind_id(body["apiVersion"], body["kind"])
    return Ref(kind, metadata.get("namespace", ""), metadata["name"])


def rules_for(*policies, **settings):
    settings = {"mode": "enforce", "policies": policies or [POLICY], **settings}
    return Rules(Config.model_validate(settings), CATALOG)


class Table:
    def __init__(self, *policies, **settings):
        self.world = World(rules_for(*policies, **settings))
        self.index = self.world.index
        self.now = START
        self.server = {}
        self.unreadable = set()
        self.asked = []
        self._serial = itertools.count(1)
        for kind in CATALOG.kinds:
            self.index.set_kind(kind, KindState("ready", START))

    def projector(self, kind):
        return Projector(self.world.rules, CATALOG.kinds[kind])

    def put(self, body, *, watched=True, inherited=False):
        self.now += 0.01
        serial, ref = next(self._serial), ref_of(body)
        body["metadata"].setdefault("uid", f"uid-{serial}")
        body["metadata"].setdefault("creationTimestamp", "2020-01-01T00:00:00Z")
        body["metadata"]["resourceVersion"] = str(serial)
        self.server[ref] = Object.of(body)
        if watched:
            entry = self.projector(ref.kind).entry(self.server[ref], self.now)
            entry.inherited = inherited
            self.index.put(entry, self.now)
        return body

    def delete(self, body):
        self.now += 0.01
        del self.server[ref_of(body)]
        self.index.remove(ref_of(body), self.now)

    def judge(self):
        """Every verdict, by the object's name."""
        verdicts = {}
        self.index.ring(self.now)
        cascades = {
            o: list(n.members.values()) for x in self.index.nodes.values() for o, n in x.items()
        }
        cascades |= {Alone(ref): self.world.members(Alone(ref)) for ref in self.index.alone}
        for owner, members in cascades.items():
            found = self.decide(owner, members)
            self.world.board.record(owner, found.verdicts)
            self.index.timetable.sightings |= found.notes.sightings
            verdicts |= {verdict.subject.name: verdict for verdict in found.verdicts}
        return verdicts

    def decide(self, owner, members, **options):
        facts = {}
        ask = partial(decide, owner, members, self.world, facts, self.now, **options)
        while isinstance(found := ask(), Need):
            self.asked += found.queries
            facts |= {query: self._answer(query) for query in found.queries}
        return found

    def _answer(self, query):
        if isinstance(query, Discovery):
            return self.world.rules.catalog
        kind = query.kind if isinstance(query, Current) else query.wanted.kind
        if kind in self.unreadable:
            return Unknown("forbidden")
        if isinstance(query, Lookup):
            found = self.server.get(query.wanted)
            return [Entry.bare(kind, found.metadata)] if found else []
        own = {ref: found for ref, found in self.server.items() if ref.kind == kind}
        if isinstance(query, Selected):
            wanted = parse_selector(query.wanted.selector)
            return [
                Entry.bare(kind, found.metadata)
                for ref, found in own.items()
                if query.wanted.namespace in ("", ref.namespace)
                if all(each.matches(found.metadata.labels or {}) for each in wanted)
            ]
        assert isinstance(query, Current)
        for ref, found in own.items():
            known = self.index.get(ref)
            if known is None or known.version != found.metadata.resource_version:
                self.index.put(self.projector(kind).entry(found, self.now), self.now)
        return ()
