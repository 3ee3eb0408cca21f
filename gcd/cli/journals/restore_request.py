"""What `restore` was asked to bring back, and the journal's records for that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.journals.journal_flags import parse_name, parse_names, parse_period
from gcd.cli.journals.journal_pod import UntrustedPodError
from gcd.cli.journals.journal_source import Source, opened
from gcd.cli.render.output import warn
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural
from gcd.inspect.shell import spelled
from gcd.journal.queries import Query, newest_of_all
from gcd.ports.journal import Record, Search


@dataclass(frozen=True)
class Request:
    objects: Sequence[Ref]
    owners: Sequence[Ref]
    period: Search  # with the policy, if one was given
    namespace: str
    words: Sequence[str]  # the arguments that ask for the same again, however much later

    def queries(self, default_namespace: str) -> dict[str, Query]:
        """The journal queries to run, by the words that describe each."""
        period, near = self.period, self.namespace or default_namespace
        queries = {}
        for ref in self.objects:
            search = replace(period, kind=ref.kind, namespace=ref.namespace, name=ref.name)
            queries[f"of {spelled(ref)}"] = Query("object", search, near)
        for ref in self.owners:
            search = replace(
                period, owner_kind=ref.kind, owner_namespace=ref.namespace, owner_name=ref.name
            )
            queries[f"of a dependent of {spelled(ref)}"] = Query("cascade", search, near)
        whole = Query("policy", replace(period, namespace=self.namespace))
        return queries or {f"in {self.namespace or 'any namespace'}": whole}


def parse_request(
    names: Sequence[str],
    owners: Sequence[str],
    policy: str,
    namespace: str,
    since: str | None,
    until: str | None,
    flags: Sequence[str],
) -> Request:
    if len(owners) == len(names) == 1 and not {"/", "["} & set(owners[0] + names[0]):
        names, owners = [], [f"{owners[0]}/{names[0]}"]  # --owner KIND NAME
    if (names and owners) or not (names or owners or policy):
        raise CommandError(
            "give either KIND/NAME, or --owner KIND/NAME, or --policy with --since", BAD_USAGE
        )
    if not (names or owners) and since is None:
        raise CommandError("--policy needs --since, such as --since 2h", BAD_USAGE)
    start, end = parse_period(since, until)
    # `2h` moves with the clock, and a later run would miss the oldest deletions.
    start, end = start and math.floor(start), end and math.ceil(end)
    given = {
        "policy": policy,
        "since": start is not None and format_time(start),
        "until": end is not None and format_time(end),
        "namespace": namespace,
    }
    objects = parse_names(names)
    words = [*map(spelled, objects), *(f"--owner={owner}" for owner in owners)]
    words += [f"--{flag}={value}" for flag, value in given.items() if value]
    parents = list(map(parse_name, owners))
    return Request(objects, parents, Search(start, end, policy), namespace, [*words, *flags])


async def find_records(source: Source, request: Request, default_namespace: str) -> list[Record]:
    """If anything that was asked for has no record, it raises, so that nothing is restored."""
    try:
        async with opened(source, restoring=True) as ask:
            queries = request.queries(default_namespace)
            answers = {what: await ask(query) for what, query in queries.items()}
    except UntrustedPodError as error:
        aimed = replace(source, shell=replace(source.shell, gcd_namespace=error.namespace))
        raise CommandError(
            f"{error}; if you trust it to say what to create, "
            f"give --gcd-namespace {error.namespace}:",
            command=aimed.command("restore", *request.words),
        ) from None
    period = request.period
    if missing := [what for what, found in answers.items() if not found.records]:
        by = f" by the policy {period.policy}" if period.policy else ""
        when = " in that time" if (period.since, period.until) != (None, None) else ""
        lines = [f"the journal has no deletion{by} {what}{when}" for what in missing]
        lines.append("nothing was restored; to see what the journal has:")
        raise CommandError("\n".join(lines), command=source.command("history"))
    if left_out := sum(found.left_out for found in answers.values()):
        earlier = plural(left_out, "more object")
        warn(f"{earlier} went in earlier cascades of this owner; --since includes them")
    return newest_of_all(*(found.records for found in answers.values()))
