"""One kind's objects in the stand-in: its series, and over them whatever has been written."""

import itertools
import re
from bisect import bisect_right

import msgspec

from bench.large.series import FIRST_TEAM, TEAM, TEAM_PATTERN, for_team, metadata_only
from gcd.policy.selector import parse_selector

_TEAM = re.compile(TEAM_PATTERN)


class Query:
    """Which objects a request is about, and whether it wants them whole."""

    def __init__(self, namespace="", name="", selector="", *, whole=True):
        self.namespace, self.name, self.selector, self.whole = namespace, name, selector, whole
        self._requirements = parse_selector(selector) if selector else ()

    def matches(self, metadata):
        return (
            self.namespace in ("", metadata.get("namespace"))
            and self.name in ("", metadata["name"])
            and all(each.matches(metadata.get("labels") or {}) for each in self._requirements)
        )

    def encode(self, body):
        return msgspec.json.encode(body if self.whole else metadata_only(body))


class Store:
    def __init__(self, kind):
        self.kind = kind
        self.series = []
        self.watches = set()  # of (query, outbox)
        self.history = []  # of (version, event's type, body)
        self._written = {}  # (namespace, name) -> body
        self._replaced = set()  # of (series, team): written over, or deleted

    def page(self, query, start, limit):
        """Encoded objects, and where the next page starts, or None."""
        places = self._places(query, start)
        taken = list(itertools.islice(places, limit or None))
        items = [
            for_team(series.whole if query.whole else series.partial, team)
            for series, team in taken
            if (series, team) not in self._replaced
        ]
        if next(places, None):
            return items, start + len(taken)
        written = (body for body in self._written.values() if query.matches(body["metadata"]))
        return [*items, *map(query.encode, written)], None

    def get(self, namespace, name):
        if body := self._written.get((namespace, name)):
            return body
        for series, team in self._places(Query(namespace, name)):
            if (series, team) not in self._replaced:
                return msgspec.json.decode(for_team(series.whole, team))
        return None

    def write(self, change, body, version):
        metadata = body["metadata"] | {"resourceVersion": str(version)}
        body, key = body | {"metadata": metadata}, (metadata.get("namespace", ""), metadata["name"])
        self._replaced.update(self._places(Query(*key)))
        if change == "DELETED":
            self._written.pop(key, None)
        else:
            self._written[key] = body
        self.history.append((version, change, body))
        for query, outbox in self.watches:
            if query.matches(metadata):
                outbox.put_nowait(event(change, query.encode(body)))
        return body

    def events_after(self, version, query):
        start = bisect_right(self.history, version, key=lambda entry: entry[0])
        for _, change, body in self.history[start:]:
            if query.matches(body["metadata"]):
                yield event(change, query.encode(body))

    def _places(self, query, skip=0):
        """A query that holds a team's number is about that team, and any other is about all."""
        texts = (query.namespace, query.name, query.selector)
        number = _TEAM.search(" ".join(texts))
        if number:
            query = Query(*(text.replace(number[0], TEAM) for text in texts))
        for series in self.series:
            if query.matches(series.metadata):
                teams = series.teams
                if number:
                    teams = [team] if (team := int(number[0]) - FIRST_TEAM) in teams else []
                yield from ((series, team) for team in teams[skip:])
                skip = max(0, skip - len(teams))


def event(change, encoded):
    return b'{"type":"%s","object":%s}\n' % (change.encode(), encoded)
