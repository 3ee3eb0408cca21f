"""gcd's observers with no cluster, to see what they announce and to whom."""

from collections import Counter

from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Action, Finding, Operation, Verdict
from gcd.ports.writes import Write
from gcd.sandbox import bodies
from gcd.telemetry import outbox
from gcd.telemetry.cascades import Cascades
from gcd.telemetry.events import Events
from gcd.telemetry.notify import Notifier
from tests.support.core import POLICY, START, Table

EXPIRED = Finding(Reason.EXPIRED, "it expires at 2027-01-15T08:00:00Z")
WARN = Action(Operation.WARN, delete_after=START)
DISKS = {"name": "disks", "volumes": {"provider": "ebs", "region": "r1", "clusterName": "prod"}}


class Desk:
    """The observers, with a receiver for everyone and one for each of two teams."""

    def __init__(self, url="http://127.0.0.1:1", policy=POLICY):
        notify = [{"url": f"{url}/all"}, *({"name": n, "url": f"{url}/{n}"} for n in "ab")]
        self.table = Table(policy, DISKS, notify=notify, instance={"namespace": "home"})
        self.world, self.notices = self.table.world, []
        self.cascades = Cascades(self.notices.append)
        self.cascades.follow(self.world)
        for team in "ab":
            self.namespace(f"of-{team}", team)

    def namespace(self, name, receiver):
        return self.table.put(bodies.namespace(name, annotations={"gcd/notify": receiver}))

    def write(self, ref, action, result="done", owner=None, meanwhile=None, **more):
        cause = Finding(Reason.OWNER_GONE, f"{owner} is gone") if owner else EXPIRED
        more = {"policy": "p", "cause": cause, **more}
        what = {"outcome": "collect", "reason": cause.reason, "message": ""}
        sent = Write(Verdict(ref, "uid", "v1", owner=owner, **what, **more), action)
        with self.cascades.writing(sent):
            sent.result = result
            if meanwhile:
                meanwhile()

    def many(self, count, action, namespace="ns"):
        for number in range(count):
            self.write(Ref("ConfigMap", namespace, f"map-{number}"), action)

    def told(self, team):
        return [notice for notice in self.notices if notice.team == team]

    async def batch(self):
        sent = []

        async def send(notice):
            sent.append(notice)
            return "sent"

        paces = {self.notices[0].topic: outbox.Pace(1, 1)}
        box = outbox.Outbox(send, outbox.Pace(1, 1), capacity=0, results=Counter(), batched=paces)
        for notice in self.told(""):
            box.put(notice)
        box.close()
        await box.run()
        [batch] = sent
        return batch

    async def deliver(self):
        notifier = Notifier(lambda: self.world.rules.config, lambda: "prod", lambda *_: None)
        for notice in self.notices:
            notifier.announce(notice)
        await notifier.flush()

    async def events(self):
        created = []

        class Cluster:
            async def create(self, kind, body):
                created.append(body)

        events = Events(Cluster(), self.world, lambda: True)
        for notice in self.notices:
            events.announce(notice)
        events.close()
        await events.run()
        return created
