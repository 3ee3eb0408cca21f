"""Following the graph of references from an object to those that use it."""

import re
from collections.abc import Iterator
from typing import cast

from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.model import kinds
from gcd.core.model.entry import Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.refs import Ref, Selection
from gcd.core.references.access import TOKENS_ACCOUNT
from gcd.core.references.extensions import Parameters
from gcd.core.references.mentions import MENTIONABLE, mention_key
from gcd.core.references.needs import ANY_NAME, ANY_NAMESPACE, Key, Need, Relation, Target, Usage
from gcd.core.references.storage import SECRET_TEMPLATES
from gcd.core.references.table import field_of
from gcd.core.references.traffic import Grant

_VARIABLE = re.compile(r"(\$\{[^}]*\})")


class UnreadableError(Exception):
    """Whether something uses the object can't be told."""


class UserFinder:
    """The index keeps no labels, so a selector counts only in the live view.

    Whatever it finds, the decision is made again when that changes.
    """

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._graph = inquiry.index.graph
        self._needed = inquiry.index.graph.needed
        self._live = inquiry.live
        self._selectors_met = 0
        # The index shows no use of these, and the server has no selector to add one by.
        self._unused: set[Ref] = (
            inquiry.in_index.helper(UserFinder)._unused if self._live else set()
        )

    def of(self, ref: Ref) -> list[Usage]:
        """Every use of an object. One that is the cluster's default uses itself."""
        if ref in self._unused:
            return []
        selectors_met = self._selectors_met
        found = [each for each in self._direct(ref) if each.user != ref]
        found += self.by(Target.of(ref, Relation.DEFAULT))
        found += self._as_parameter(ref)
        if special := _BY_KIND.get(ref.kind):
            found += special(self, ref)
        if ref.kind in MENTIONABLE:
            found += (*self._mentions(ref), *self._owning(ref))
        if not found and selectors_met == self._selectors_met:
            self._unused.add(ref)
        return found

    def by(self, target: Target) -> list[Usage]:
        if target not in self._needed:
            return []
        return [_usage(user, need) for user, need in self._needs(target)]

    def _needs(self, key: Key) -> list[tuple[Ref, Need]]:
        if key not in self._needed:
            return []
        self._inquiry.wake_on(key)
        return list(self._graph.needs_of(key))

    def _direct(self, ref: Ref) -> Iterator[Usage]:
        for namespace in (ref.namespace, ANY_NAMESPACE):
            for user, need in self._needs(Target(ref.kind, namespace, "", Relation.UNREADABLE)):
                raise UnreadableError(f"{user} can't be read: {need.detail}")
            yield from self.by(Target(ref.kind, namespace, ref.name))

    def _mentions(self, ref: Ref) -> Iterator[Usage]:
        for namespace in (ref.namespace, ANY_NAMESPACE):
            for user, need in self._needs(mention_key(namespace, ref.name)):
                if user != ref:
                    yield Usage(user, field_of(user, need), weak=True, mention=True)

    def _owning(self, ref: Ref) -> Iterator[Usage]:
        """An operator derives the names of what it generates, so only their owner shows the use."""
        entry, rules = self._index.get(ref), self._inquiry.rules
        if entry is None or not entry.traits.references:
            return
        linked = entry.owners  # its policy says how long these count
        for owner in (each.ref for each in cascade.parents(entry, self._index)):
            kind = rules.catalog.kinds.get(owner.kind)
            if kind and not kind.built_in and rules.reads_mentions(kind) and owner not in linked:
                self._inquiry.wake_on(owner)
                field = "named in metadata.ownerReferences[]"
                yield Usage(owner, field, weak=True, mention=True, owning=True)

    def _matches(self, ref: Ref, namespace: str, selector: str) -> bool:
        self._selectors_met += 1
        if not selector or not self._live:
            return not selector
        found = self._inquiry.select(Selection(ref.kind, namespace, selector))
        if isinstance(found, Unknown):
            raise UnreadableError(found.why)
        return any(entry.ref == ref for entry in found)

    def _selecting(self, ref: Ref) -> Iterator[Usage]:
        for user, need in self._needs(Target(ref.kind, "", "", Relation.SELECTS)):
            if user != ref and self._matches(ref, "", cast(str, need.detail)):
                yield _usage(user, need)

    def _as_parameter(self, ref: Ref) -> Iterator[Usage]:
        for policy, _ in self._needs(Target(ref.kind, "", "", Relation.PARAMETER_KIND)):
            for binding, need in self._needs(Target.of(policy, Relation.PARAMETERS)):
                wanted = cast(Parameters, need.detail)
                namespace = wanted.namespace if ref.namespace else ""
                if namespace in ("", ref.namespace) and wanted.name in ("", ref.name):
                    if self._matches(ref, namespace, wanted.selector):
                        yield _usage(binding, need)

    def _of_definition(self, crd: Ref) -> Iterator[Usage]:
        if kind := self._inquiry.catalog.by_resource.get(crd.name):
            yield from self.by(Target(kind.id, "", "", Relation.PARAMETER_KIND))

    def _of_claim(self, claim: Ref) -> Iterator[Usage]:
        stem, _, ordinal = claim.name.rpartition("-")
        if ordinal.isdecimal():
            target = Target(claim.kind, claim.namespace, stem, Relation.ORDINALS)
            for user, need in self._needs(target):
                spare = isinstance(need.detail, int) and int(ordinal) >= need.detail
                yield Usage(user, field_of(user, need), spare=spare)
        for pod, need in self._needs(Target.of(claim, Relation.EPHEMERAL)):
            # A new Pod can't use the claim that its namesake left, and waits for it to go.
            entry = self._index.get(claim)
            pods = [r.uid for r in (entry.traits.references if entry else ()) if r.kind == "Pod"]
            if not pods or need.detail in pods:
                yield _usage(pod, need)

    def _reserving(self, ref: Ref) -> Iterator[Usage]:
        for _, need in self._needs(Target.of(ref, Relation.RESERVED)):
            holder, uid = cast(tuple[Ref, str], need.detail)
            if (entry := self._index.get(holder)) and uid in ("", entry.uid):
                self._inquiry.wake_on(holder)
                yield Usage(holder, f"named in {need.field}")

    def _of_binding(self, binding: Ref) -> Iterator[Usage]:
        for _, need in self._needs(Target.of(binding, Relation.SUBJECT)):
            account = Ref(kinds.SERVICE_ACCOUNT, *cast(tuple[str, str], need.detail))
            uses = self.by(Target.of(account)) if account.name == ANY_NAME else self.of(account)
            yield from (each for each in uses if not self._is_part_of(binding, each.user))

    def _is_part_of(self, binding: Ref, user: Ref) -> bool:
        """A binding and its role often have the account's name in them, which shows no use."""
        if user.kind in (kinds.ROLE, kinds.CLUSTER_ROLE):
            return any(bound == binding for bound, _ in self._graph.needs_of(Target.of(user)))
        return user == binding

    def _aggregating(self, role: Ref) -> Iterator[Usage]:
        """An aggregating role counts if it is bound, or is itself part of one that is."""
        for usage in self._selecting(role):
            visited, stack = {role, usage.user}, [usage.user]
            while stack:
                if self.by(Target.of(whole := stack.pop())):
                    yield usage
                    break
                above = [each.user for each in self._selecting(whole) if each.user not in visited]
                visited.update(above)
                stack += above

    def _crossing(self, grant: Ref) -> Iterator[Usage]:
        for _, allowed in self._needs(Target.of(grant, Relation.GRANTS)):
            terms = cast(Grant, allowed.detail)
            for user, need in self._needs(
                Target(terms.kind, grant.namespace, "", Relation.CROSSES)
            ):
                if (user.kind, user.namespace) == terms[:2] and terms.name in ("", need.detail):
                    yield _usage(user, need)

    def _by_template(self, secret: Ref) -> Iterator[Usage]:
        """A name that is all variables fits every Secret, so it takes a claim that gives it."""
        for owner, need in self._needs(SECRET_TEMPLATES):
            namespace, name = cast(tuple[str, str], need.detail)
            if _fits(namespace or "${}", secret.namespace) and _fits(name, secret.name):
                claims = (user for user, _ in self._needs(Target.of(owner)))
                if _VARIABLE.sub("", name).strip("-.") or any(
                    self._gives(claim, namespace, name, secret) for claim in claims
                ):
                    yield _usage(owner, need)

    def _gives(self, claim: Ref, namespace: str, name: str, secret: Ref) -> bool:
        entry = self._index.get(claim)
        if claim.kind != kinds.CLAIM or entry is None:
            return False
        values = {"pvc.name": claim.name, "pvc.namespace": claim.namespace}
        for variable, value in (values | {"pv.name": f"pvc-{entry.uid}"}).items():
            namespace, name = (
                each.replace(f"${{{variable}}}", value) for each in (namespace, name)
            )
        read = self._inquiry.rules.reads_mentions(self._inquiry.catalog.kinds[kinds.CLAIM])
        if _VARIABLE.fullmatch(name) and read:
            # It is an annotation's value, which the graph has as a mention.
            mentions = self._needs(mention_key(claim.namespace, secret.name))
            name = secret.name if any(user == claim for user, _ in mentions) else ""
        return _fits(namespace or "${}", secret.namespace) and _fits(name, secret.name)


class UseTracer(UserFinder):
    """Finds one object's users, and notes each key under which it looked for some."""

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        self._unused = set()
        self.keys: dict[Key, None] = {}

    @property
    def met_a_selector(self) -> bool:
        return self._selectors_met > 0

    def by(self, target: Target) -> list[Usage]:
        self.keys[target] = None
        return super().by(target)

    def mentions_of(self, ref: Ref) -> list[Usage]:
        """For a kind that mentions don't otherwise keep, such as a StorageClass."""
        places = [ref.namespace] if ref.namespace else list(self._index.inside)
        keys = (mention_key(namespace, ref.name) for namespace in (*places, ANY_NAMESPACE))
        found = (each for key in keys for each in self._needs(key))
        return [Usage(user, field_of(user, need)) for user, need in found if user != ref]

    def accounts_of(self, binding: Ref) -> list[Ref]:
        subjects = self._needs(Target.of(binding, Relation.SUBJECT))
        return [Ref(kinds.SERVICE_ACCOUNT, *cast(tuple[str, str], x.detail)) for _, x in subjects]

    def _needs(self, key: Key) -> list[tuple[Ref, Need]]:
        self.keys[key] = None
        return super()._needs(key)


def counts_for(entry: Entry, usage: Usage) -> bool:
    """Whether a use keeps an object. Its policy may waive a spare claim's, and an owner's."""
    if usage.owning:
        return not (entry.goes_despite("owner") or entry.goes_despite("controller"))
    unused = entry.term.policy.unused if usage.spare and entry.term else None
    return not (unused and unused.scaled_down)


_BY_KIND = {
    kinds.CLAIM: UserFinder._of_claim,
    kinds.VOLUME: UserFinder._reserving,
    kinds.DEVICE_CLAIM: UserFinder._reserving,
    kinds.SECRET: UserFinder._by_template,
    kinds.CRD: UserFinder._of_definition,
    kinds.TRUST_BUNDLE: UserFinder._selecting,
    kinds.CLUSTER_ROLE: UserFinder._aggregating,
    kinds.REFERENCE_GRANT: UserFinder._crossing,
    **dict.fromkeys(kinds.BINDINGS, UserFinder._of_binding),
}


def _usage(user: Ref, need: Need) -> Usage:
    return Usage(user, field_of(user, need), weak=need.field == TOKENS_ACCOUNT)


def _fits(template: str, value: str) -> bool:
    """Whether some values of a template's variables give this text."""
    first, *rest = _VARIABLE.split(template)[::2]
    if not rest:
        return first == value
    return value.startswith(first) and value.endswith(rest[-1]) and all(x in value for x in rest)
