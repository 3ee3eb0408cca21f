"""The daemon's role, its policies and their health."""

from collections.abc import Mapping

from gcd import __version__
from gcd.core.breaker import deleted_in_window
from gcd.core.model.objects import Body, format_time
from gcd.daemon.status.replica import Replica
from gcd.daemon.status.selection import Selection
from gcd.engine.engine import Engine
from gcd.engine.sources.cloud import problem_source
from gcd.policy.duration import format_duration
from gcd.policy.schema import Policy
from gcd.policy.summary import summarize
from gcd.telemetry.retained import retained_sizes


def overview(
    engine: Engine, server: str, problems: Mapping[str, str], selection: Selection, replica: Replica
) -> Body:
    world = engine.world
    config, pause = world.rules.config, world.controls.pause
    kinds, concerns = world.index.kinds, replica.concerns()
    return {
        "gcdVersion": __version__,
        "now": engine.runtime.now(),
        "cluster": config.instance.cluster_name or server,
        "instance": f"{config.instance.namespace}/{config.instance.name}",
        "role": _role(engine),
        "needsPerson": any(concern.needs_person for concern in concerns),
        "concerns": [concern.document() for concern in concerns],
        "commands": {name: replica.shell.gcd(name) for name in ("status", "plan", "history")},
        "acts": [
            {"time": format_time(act.at), "by": act.by, "what": act.what, "why": act.why}
            for act in reversed(world.controls.acts)
        ],
        "objects": sum(map(len, world.index.objects.values())),
        "kinds": len(kinds),
        "syncing": sorted(kind for kind, state in kinds.items() if state.status == "syncing"),
        "readingDisks": engine.clouds.busy,
        "pause": {"since": format_time(pause.at), "why": pause.why} if pause else None,
        "problems": [{"source": key, "message": problems[key]} for key in sorted(problems)],
        "counts": {name: len(verdicts) for name, verdicts in selection.lists.items()},
        "policies": [
            _policy(policy, engine, problems) | {"counts": selection.by_policy.get(policy.name, {})}
            for policy in config.policies
        ],
    }


def _role(engine: Engine) -> str:
    rules = engine.world.rules
    if not engine.ready.is_set():
        return "starting"
    if not rules.writes:
        return "reporting"
    if not engine.scheduler.active:
        return "standby"
    return "leader" if rules.config.instance.leader_election else "enforcing"


def _policy(policy: Policy, engine: Engine, problems: Mapping[str, str]) -> Body:
    world = engine.world
    rules, state = world.rules, world.controls.of(policy.name)
    owners = map(rules.resolve, rules.owner_kinds(policy) or ())
    sources = [f"policy {policy.name}", *rules.dependent_kinds(policy.name)]
    sources += [kind.id for kind in owners if kind]
    if policy.cloud:
        sources.append(
            problem_source(policy.name, "volumes" if policy.volumes else "loadBalancers")
        )
    sizes = retained_sizes(world)[policy.name] if policy.hands_back_volumes else None
    enforced = rules.config.enforces(policy)
    breaker = None
    if enforced and (settings := rules.config.breaker_of(policy)):
        breaker = {
            "deleted": deleted_in_window(state, settings, engine.runtime.now()),
            "maxDeletes": settings.max_deletes,
            "window": format_duration(settings.window),
        }
    trip = None
    if enforced and state.trip:
        release = f"gcd approve {policy.name}"
        trip = {"since": format_time(state.trip.at), "why": state.trip.why, "release": release}
    return {
        **summarize(policy, rules.config),
        "description": policy.description,
        "volumes": policy.volumes is not None,
        "retained": None if sizes is None else {"count": len(sizes), "gib": sum(sizes)},
        "ttls": world.index.timetable.running[policy.name] if policy.expire else None,
        "breaker": breaker,
        "trip": trip,
        "failing": [source for source in dict.fromkeys(sources) if source in problems],
    }
