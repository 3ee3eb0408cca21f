"""Who would act on a TTL mark: a policy of the config, or the tool whose mark it is."""

from typing import NamedTuple

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Meta, Object, dig
from gcd.core.model.reasons import Reason
from gcd.core.reading.projection import Projector
from gcd.core.references.rows import items, text
from gcd.core.rules import Rules
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.ttl_marks import GCD, TOOLS, Role, TtlMark
from gcd.policy.expiry import Format, places
from gcd.policy.expression import expression
from gcd.policy.schema import Config, Policy
from gcd.ports.cluster import ClusterError

_RUNNERS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.CRON_JOB)


class PolicyReader(NamedTuple):
    policy: str
    enforces: bool
    format: Format
    role: Role


class PolicyReaders:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        policies = [_for_metadata(policy) for policy in config.policies if policy.expire]
        self._rules = Rules(config.model_copy(update={"policies": policies}), catalog)
        self._projectors: dict[Kind, Projector] = {}

    def of(self, kind: Kind, meta: Meta, mark: TtlMark) -> list[PolicyReader]:
        """The policies that cover an object and read this mark, enforcing ones first."""
        if kind not in self._projectors:
            self._projectors[kind] = Projector(self._rules, kind)
        found = []
        for term in self._projectors[kind].entry(Object(meta), 0.0).terms:
            expire = term.policy.expire
            if expire is None or (term.fault and term.fault.reason is Reason.PROTECTED):
                continue
            roles: dict[Role, object] = {"after": expire.after, "at": expire.at}
            for role, value in (*roles.items(), ("from", expire.start)):
                if any(getattr(source, mark.carrier) == mark.key for source in places(value)):
                    name, enforces = term.policy.name, term.rule.enforces
                    found.append(PolicyReader(name, enforces, expire.format, role))
        return found


def _for_metadata(policy: Policy) -> Policy:
    """The doctor reads no bodies, so a `where` that needs one is taken to hold."""
    entries = [
        entry.model_copy(update={"where": None})
        if entry.where and expression(entry.where).reads_body
        else entry
        for entry in policy.dependents
    ]
    return policy.model_copy(update={"dependents": entries})


async def installed_tools(exam: Examination) -> set[str] | None:
    """The names of the tools that run in the cluster, or None if that can't be told."""
    found: set[str] = set()
    for kind in filter(None, map(exam.scan.catalog.kinds.get, _RUNNERS)):
        try:
            workloads = await exam.reader.bodies(kind)
        except ClusterError as error:
            exam.could_not(f"look for other cleaners among {kind.id}", error, kind.id)
            return None
        for workload in workloads:
            found |= _tools_in(workload)
    for kind in filter(None, map(exam.scan.catalog.kinds.get, (kinds.LEASE, kinds.CONFIG_MAP))):
        # A gcd outside the cluster leaves these. Most users may list neither everywhere.
        if any((meta.labels or {}).get(keys.APP_NAME) == "gcd" for meta in exam.scan.of(kind.id)):
            found.add(GCD.name)
    return found


def _tools_in(workload: Object) -> set[str]:
    meta, spec = workload.metadata, dig(workload.body, "spec")
    if dig(spec, "replicas") == 0 or dig(spec, "suspend"):
        return set()
    if (meta.labels or {}).get(keys.APP_NAME) == "gcd":
        return {GCD.name}
    pod = dig(dig(spec, "jobTemplate", "spec") or spec, "template", "spec")
    names = " ".join([meta.name, *(text(each, "image") for each in items(pod, "containers"))])
    return {tool.name for tool in TOOLS if any(sign in names for sign in tool.signs)}
