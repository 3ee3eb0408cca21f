"""The Balancers port, over the store. Its answers pass through gcd's own reading of AWS's."""

from datetime import UTC, datetime

from msgspec.structs import replace

from gcd.cloud.aws import elb_shapes
from gcd.cloud.aws.elb_tags import meaning
from gcd.core.balancers.model import Details
from gcd.ports.balancers import BalancerProvider
from gcd.ports.cloud import CloudError
from tests.simulator.balancers.bodies import (
    BALANCER,
    PARTS,
    SECURITY_GROUP,
    key_for,
    parts_of,
    resources,
    users_of,
)
from tests.simulator.disks.bodies import name_of
from tests.simulator.disks.wire import Wire
from tests.simulator.objects import EPOCH

ACTIONS = ("list-balancers", "list-parts", "read-balancer", "read-part", "tag", "delete")


class Account:
    """What each write does."""

    def __init__(self, run):
        self._run, self._store = run, run.store
        self._busy_until = {}  # by part: its network interfaces outlast a load balancer

    def tag(self, name, tags):
        self._find(name)
        self._store.merge(key_for(name), {"tags": {k: v or None for k, v in tags.items()}})

    def delete(self, name):
        run, key = self._run, key_for(name)
        if key.kind == BALANCER and key not in self._store.objects:
            return  # AWS answers that it is done
        body, now = self._find(name), run.loop.time()
        if body.get("protected"):
            raise CloudError("it has deletion protection", "rejected")
        if users_of(body, self._store.objects) or now < self._busy_until.get(name, 0):
            run.tally["busy part"] += 1
            raise CloudError(f"{name} is in use", "busy")
        for part in body.get("parts", ()):
            self._busy_until[part] = now + run.random.uniform(0, run.cloud_weather.deletion_takes)
        self._store.erase(key)

    def _find(self, name):
        if (body := self._store.objects.get(key_for(name))) is None:
            raise CloudError(f"{name} does not exist", "missing")
        return body


def _balancer(body):
    item = {
        "LoadBalancerName": body["title"],
        "LoadBalancerArn": name_of(body),
        "Type": body["type"],
        "DNSName": body["dns"],
        "CreatedTime": datetime.fromtimestamp(EPOCH + body["began"], UTC),
        "State": {"Code": body["state"]},
        "SecurityGroups": [x for x in body["parts"] if key_for(x).kind == SECURITY_GROUP],
    }
    return elb_shapes.with_tags(elb_shapes.modern_of(item), body["tags"])


def _whole(body, state):
    parts = tuple(_part(each, state) for each in parts_of(body, state))
    healthy = body["healthy"] or any(part.healthy for part in parts)
    return replace(_balancer(body), details=Details(body["protected"], healthy, parts))


def _part(body, state):
    if body["kind"] == SECURITY_GROUP:
        part = elb_shapes.security_group_of({"GroupName": body["title"], "GroupId": name_of(body)})
    else:
        users = list(map(name_of, users_of(body, state)))
        item = {"TargetGroupName": body["title"], "TargetGroupArn": name_of(body)}
        part = elb_shapes.target_group_of(item | {"LoadBalancerArns": users})
    return replace(part, healthy=body["healthy"], **meaning(body["tags"]))


class MemoryBalancers:
    """It only reads, and never fails."""

    region = "eu-west-1"

    def __init__(self, run):
        self._run = run

    @property
    def providers(self):
        async def opened(settings):
            return self

        return {"aws": BalancerProvider(opened)}

    def monthly_cost(self, balancer):
        return None

    async def list_balancers(self, token):
        def answer(state):
            return self._page(resources(state, BALANCER), token, _balancer)

        return await self._read("list-balancers", answer)

    async def list_parts(self, tag, token):
        def answer(state):
            found = [body for body in resources(state, *PARTS) if tag in body["tags"]]
            return self._page(found, token, lambda body: _part(body, state))

        return await self._read("list-parts", answer)

    async def read_balancers(self, name):
        def answer(state):
            return [_whole(x, state) for x in resources(state, BALANCER) if x["title"] == name]

        return await self._read("read-balancer", answer)

    async def read_part(self, part):
        key = key_for(part.uid)
        return await self._read("read-part", lambda x: _part(x[key], x) if key in x else None)

    def _page(self, found, token, convert):
        rest = sorted((body for body in found if name_of(body) > token), key=name_of)
        page = rest[: self._run.cloud_weather.page]
        return list(map(convert, page)), name_of(page[-1]) if len(page) < len(rest) else ""

    async def _read(self, action, answer):
        return answer(self._run.store.objects)


class FaultyBalancers(Wire, MemoryBalancers):
    async def tag(self, resource, tags):
        await self._write("tag", self._run.account.tag, resource.uid, dict(tags))

    async def delete(self, resource):
        await self._write("delete", self._run.account.delete, resource.uid)
