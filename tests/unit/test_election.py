"""The election's rules, on a clock that moves only when a test moves it."""

import asyncio
from random import Random

import pytest

from gcd.core.model.objects import Object
from gcd.daemon.leadership import Election, LeaseError, Timing
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.policy.schema import Instance
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.observer import Observer


class Server:
    def __init__(self):
        self.now, self.latency, self.version = 1000.0, 0.0, 0
        self.lease = None
        self.lose_answers = False
        self.elections = []

    def candidate(self, **options):
        def now():
            return self.now

        changes = []
        election = Election(
            Runtime(self, now, Random(0), Observer(), RateLimiter(100, now)),
            Instance(namespace="home"),
            on_change=lambda: changes.append(election.is_leader()),
            timing=Timing(renew=0.001),
            **options,
        )
        election.changes = changes
        self.elections.append(election)
        return election

    async def get(self, kind, namespace, name, full):
        if self.lease is None:
            raise NotFoundError("no Lease", status=404)
        seen = Object.of(self.lease)
        await asyncio.sleep(0)
        return seen

    async def create(self, kind, body):
        if self.lease:
            raise ClusterError("it exists", status=409)
        return self._store(body)

    async def patch(self, kind, namespace, name, body):
        if body["metadata"]["resourceVersion"] != str(self.version):
            raise ClusterError("it changed", status=409)
        return self._store(body | {"spec": self.lease["spec"] | body["spec"]})

    def _store(self, body):
        self.version += 1
        self.lease = body | {"metadata": body["metadata"] | {"resourceVersion": str(self.version)}}
        self.now += self.latency
        if self.lose_answers:
            raise ClusterError("no answer")
        return Object.of(self.lease)


@pytest.fixture
def server():
    made = Server()
    yield made
    for election in made.elections:
        election.close()


async def test_the_deadline_runs_from_before_the_renewal_was_sent(server):
    election, server.latency = server.candidate(), 4
    await election.take()
    server.now = 1009.9
    assert election.is_leader()
    server.now = 1010
    assert not election.is_leader()


async def test_an_answer_that_comes_after_the_deadline_makes_no_leader(server):
    election, server.latency = server.candidate(), 11
    await election._step()
    assert not election.is_leader()
    assert election.changes == []


async def test_a_lapse_is_announced_even_if_nobody_took_over(server):
    election = server.candidate()
    await election.take()
    server.now += 11
    await election._step()
    assert election.changes == [True, False, True]


async def test_a_standby_waits_from_the_last_renewal_that_it_saw(server):
    leader, standby = server.candidate(), server.candidate()
    for _ in range(3):
        server.now += 9
        await leader._step()
        await standby._step()
    server.now += 14.9
    await standby._step()
    assert not standby.is_leader()
    server.now += 0.2
    await standby._step()
    assert standby.is_leader()
    assert server.lease["spec"]["leaseTransitions"] == 1


async def test_deleting_the_lease_does_not_make_two_leaders(server):
    leader, standby = server.candidate(), server.candidate()
    await leader.take()
    await standby._step()
    server.lease = None
    await standby._step()
    assert not standby.is_leader()
    await leader._step()
    assert server.lease["spec"]["holderIdentity"] == leader.identity


async def test_a_replica_that_is_still_syncing_takes_nothing(server):
    await server.candidate(may_take=lambda: False)._step()
    assert server.lease is None


async def test_only_a_holder_that_ended_in_this_place_is_not_waited_for(server):
    crashed = server.candidate()
    await crashed.take()
    crashed.close()
    annotations = server.lease["metadata"]["annotations"]
    here = dict(annotations)
    annotations["gcd/holder-place"] = "another-host"
    await (elsewhere := server.candidate())._step()
    assert not elsewhere.is_leader()
    annotations.update(here)
    await (restarted := server.candidate())._step()
    assert restarted.is_leader()


async def test_a_bid_whose_answer_was_lost_is_still_released(server):
    election, server.lose_answers = server.candidate(), True
    with pytest.raises(ClusterError):
        await election._step()
    server.lose_answers = False
    await election.release()
    assert server.lease["spec"]["holderIdentity"] is None


async def test_a_former_leader_leaves_its_successors_lease_alone(server):
    former, successor = server.candidate(), server.candidate()
    await former.take()
    await successor._step()
    server.now += 16
    await successor._step()
    await former.release()
    assert server.lease["spec"]["holderIdentity"] == successor.identity


async def test_take_gives_up_when_the_holder_renews(server):
    leader, late = server.candidate(), server.candidate()
    await leader.take()
    taking = asyncio.create_task(late.take())
    while not taking.done():
        server.now += 1
        await leader._step()
        await asyncio.sleep(0.01)
    with pytest.raises(LeaseError, match=leader.identity):
        taking.result()


async def test_take_does_not_wait_out_a_long_lease(server):
    await server.candidate().take()
    server.lease["spec"]["leaseDurationSeconds"] = 3600
    with pytest.raises(LeaseError):
        await server.candidate().take()


@pytest.mark.parametrize("seed", range(20))
async def test_there_are_never_two_leaders(server, seed):
    random, elections = Random(seed), [server.candidate() for _ in range(3)]
    leaders = set()
    for _ in range(300):
        server.now += random.choice([0, 0.5, 2, 9, 16])
        server.latency, server.lose_answers = random.choice([0, 0, 3, 12]), random.random() < 0.2
        movers = random.sample(elections, random.randint(1, 3))
        moves = [e.release() if random.random() < 0.1 else e._step() for e in movers]
        for outcome in await asyncio.gather(*moves, return_exceptions=True):
            assert outcome is None or isinstance(outcome, ClusterError)
        leading = {election.identity for election in elections if election.is_leader()}
        assert len(leading) <= 1
        leaders |= leading
    assert len(leaders) == 3
