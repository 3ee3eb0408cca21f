"""Finding the rights that gcd would lack, were it to enforce some policies."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import partial

from gcd.cli.access.session import Session
from gcd.core.model import kinds
from gcd.core.rules import Rules
from gcd.daemon.own_rights import SOURCE, missing_rights
from gcd.inspect.installed.installation import Installation
from gcd.inspect.installed.remedies import Remedies, Remedy
from gcd.ports.cluster import ClusterError
from gcd.ports.retry import retrying


@dataclass
class Shortfall:
    missing: list[str] = field(default_factory=list)
    unchecked: str = ""  # why the server could not be asked
    remedy: Remedy | None = None


async def shortfall(session: Session, rules: Rules, policies: Container[str]) -> Shortfall:
    """What the running gcd has published, and what the API server says of gcd's account."""
    found, home = session.found, session.home
    remedies = Remedies(found or Installation(home, 0.0), session.shell)
    published = {
        each.source: each.message
        for each in (found.current.problems if found and found.current else ())
        if remedies.of_problem(each.source, each.message).code == "missing-rights"
    }
    config = rules.config
    enforced = [
        each.model_copy(update={"mode": "enforce"})
        if each.name in policies and not config.enforces(each)
        else each
        for each in config.policies
    ]
    enforcing = rules.succeeded_by(config.model_copy(update={"policies": enforced}))
    result, message = Shortfall(), None
    try:
        if await _has_account(session, rules):
            account = f"system:serviceaccount:{home.namespace}:{home.name}"
            if session.shell.as_user not in (None, account):
                raise ClusterError("--as names another user")
            async with replace(session.shell, as_user=account).connect() as cluster:
                message = await missing_rights(cluster, enforcing)
            published.pop(SOURCE, None)  # this answer is newer
        elif found is None:
            own = await missing_rights(session.cluster, enforcing)
            return Shortfall([f"With your credentials, {own}"] if own else [])
    except ClusterError as error:
        # A gcd that enforces them checks its rights itself.
        if not (found and found.current and enforced == config.policies):
            result.unchecked = str(error)
    result.missing = [*published.values(), *filter(None, [message])]
    result.remedy = remedies.rights() if result.missing else None
    return result


async def _has_account(session: Session, rules: Rules) -> bool:
    """Whether gcd has a ServiceAccount.

    The chart and `gcd rbac` both name gcd's ServiceAccount after the instance.
    """
    kind, home = rules.catalog.kinds.get(kinds.SERVICE_ACCOUNT), session.home
    if kind is None or (session.found and session.found.helm_release):
        return kind is not None
    try:
        await retrying(partial(session.cluster.get, kind, home.namespace, home.name))
    except ClusterError as error:
        if error.status not in (403, 404):
            raise
        return False
    return True
