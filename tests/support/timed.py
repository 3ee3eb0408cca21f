"""The pure core's table, for policies that run on time: it also makes the writes."""

from datetime import UTC, datetime

from gcd.core.index.owners import KindState
from gcd.core.model.objects import format_time
from gcd.core.model.verdict import Operation
from tests.support.core import CATALOG, START, Table, ref_of
from tests.support.daemon import merge

HOUR, DAY = 3600, 86400


def moment(text):
    return datetime.fromisoformat(text).astimezone(UTC).timestamp()


class TimedTable(Table):
    def __init__(self, *policies, **settings):
        super().__init__(*policies, **settings)
        self._config = policies, settings
        self.deleted = {}  # each name, with the time
        self.writes = []

    def create(self, body, age=0):
        body["metadata"]["creationTimestamp"] = format_time(self.now - age)
        return self.put(body)

    def current(self, body):
        return self.server[ref_of(body)].body

    def annotations(self, body):
        found = self.current(body)["metadata"].get("annotations", {})
        return {key: value for key, value in found.items() if value is not None}

    def patch(self, body, patch):
        return self.put(_without_nulls(merge(self.current(body), patch)))

    def annotate(self, body, annotations):
        return self.patch(body, {"metadata": {"annotations": annotations}})

    def settle(self):
        """Make every write that is called for, and return the verdicts that are left."""
        for _ in range(20):
            verdicts = self.judge()
            acting = [verdict for verdict in verdicts.values() if verdict.action]
            if not acting:
                return verdicts
            for verdict in acting:
                for action in (*verdict.action.first, verdict.action):
                    if not self._make(action, action.on[0] if action.on else verdict.subject):
                        break
        raise AssertionError(f"the writes never end: {self.writes[-4:]}")

    def after(self, seconds):
        self.now += seconds
        return self.settle()

    def reasons(self, seconds=0):
        return {name: verdict.reason for name, verdict in self.after(seconds).items()}

    def restart(self, *policies, **settings):
        """A new process, with the same config unless another is given."""
        server, now, serial = self.server, self.now, self._serial
        if policies:
            self._config = policies, settings
        Table.__init__(self, *self._config[0], **self._config[1])
        self.now, self._serial = now, serial
        for kind in CATALOG.kinds:
            self.index.set_kind(kind, KindState("ready", max(now, START)))
        for found in server.values():
            self.put(found.body, inherited=True)

    def _make(self, action, subject):
        """False for a conflict."""
        found = self.server[subject]
        if action.operation is Operation.DELETE:
            self.delete(found.body)
            self.world.board.drop(subject)
            self.deleted[subject.name] = self.now
        elif action.patch["metadata"]["resourceVersion"] == found.metadata.resource_version:
            self.patch(found.body, action.patch)
        else:
            return False
        self.writes.append((action.operation, subject.name))
        return True


def _without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
