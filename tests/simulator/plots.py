"""Short stories in fair weather, for situations that a storm meets only rarely.

The seed draws the details, and the oracle alone judges what gcd does.
"""

import asyncio

from tests.simulator import drill
from tests.simulator.faults import NO_RENEWALS, PARTITION, SLOW_RENEWALS, Weather
from tests.simulator.objects import CRD, DEFINITIONS, STATE, Key, key_in, key_of, new
from tests.simulator.scenario import (
    AFAR,
    CLEANUP,
    FILTERS,
    HOME,
    OPERATOR,
    SIZES,
    reference_to,
    sized,
)
from tests.simulator.users import BOOTSTRAP_AGGREGATION, WAYS, needing

TENANT = Key("Tenant", "", "a")
DEPENDENT = Key("ConfigMap", HOME, "m1")
LINK = {"labels": {"tenant": TENANT.name}}
PLOTS = {}


def plot(script):
    async def play(run):
        await script(run)
        await asyncio.sleep(60)
        await run.until_clean()

    PLOTS[script.__name__.replace("_", "-")] = play


async def begin(run, *kinds, large=(), setup="daemon", **settings):
    """Start gcd in fair weather, with a Tenant and one dependent."""
    policy = {
        "name": "tenants",
        "dependents": [{"kind": kind} for kind in dict.fromkeys(("ConfigMap", *kinds))],
        "owner": {"kind": "Tenant", "name": {"label": "tenant"}},
        "grace": "5s",
        "unseenGrace": "3600s",
    }
    instance = {"namespace": STATE.namespace}
    policies = [policy | settings]
    run.config = {"mode": "enforce", "instance": instance, "breaker": False, "policies": policies}
    run.weather, run.server.large, run.setup = Weather(), large, setup
    run.controllers.collecting = True
    for kind in ("Tenant", "Widget", "Gadget"):
        run.people.install(kind)
    run.store.create(new(TENANT))
    run.store.create(new(DEPENDENT, **LINK))
    run.start()
    await asyncio.sleep(5.1)


@plot
async def user(run):
    """Garbage has one user, which may be garbage too."""
    pick, ways = run.random.choice, (*WAYS, BOOTSTRAP_AGGREGATION)
    way = ways[run.seed % len(ways)]
    used = key_in(HOME, pick(way.targets), "used")
    user = key_in(AFAR if way.from_afar else HOME, pick(way.users), "user")
    await begin(run, used.kind, *{user.kind} - {"Pod", "Gadget", "ClusterRoleBinding"})
    _make(run, used, **LINK)
    if way.sort == "subject":
        _make(run, user, way, used, **LINK)
        _use(run, used)
    else:
        _make(run, user, way, used, **pick(({}, LINK)))
    if user.kind == "ClusterRole":
        _use(run, user)
    await _lose_the_owner(run)


@plot
async def token(run):
    """An account lists its token, which is garbage too, or else belongs to nobody."""
    account, secret = Key("ServiceAccount", HOME, "robot"), Key("Secret", HOME, "token")
    await begin(run, account.kind, secret.kind)
    _make(run, account, _way(account, secret), secret, **LINK)
    _make(run, secret, _way(secret, account), account, **run.random.choice(({}, LINK)))
    await _lose_the_owner(run)


@plot
async def late_user(run):
    """A user comes while its watch lags, or while gcd's list of such is on its way."""
    await begin(run, large=run.random.choice(((), ("Pod",))))
    _make(run, Key("Pod", HOME, "bystander"))
    await asyncio.sleep(1)
    run.store.delete(TENANT)
    if run.random.random() < 0.5:
        run.weather.overtaking = 1.0
    else:
        run.lag({"Pod"}, 50)
        _make(run, Key("Pod", HOME, "late"), WAYS[0], DEPENDENT)


@plot
async def family(run):
    """Garbage has descendants, and the last of them may be wanted."""
    random, other = run.random, Key("Tenant", "", "b")
    await begin(run, "Secret", "PriorityClass")
    _make(run, other)
    last = _make(run, Key("PriorityClass", "", "root"), **LINK)
    if random.random() < 0.25:
        _make(run, Key("Namespace", "", "child"), ownerReferences=[reference_to(last)])
        _make(run, Key("Service", "child", "inside"))
    else:
        for number in range(random.randint(1, 3)):
            key = Key("Secret", HOME, f"child{number}")
            last = _make(run, key, ownerReferences=[reference_to(last, controller=False)])
        labels = random.choice(({"gcd/keep": "true"}, {"tenant": other.name}, {}, {}))
        run.store.merge(key_of(last), {"metadata": {"labels": labels}})
        if not labels and random.random() < 0.5:
            _use(run, key_of(last))
    await _lose_the_owner(run)


@plot
async def unlisted_child(run):
    """A kept child's kind can't be listed when gcd starts."""
    await begin(run, "PriorityClass", grace="0s", unseenGrace="0s")
    root = _make(run, Key("PriorityClass", "", "root"), **LINK)
    run.store.erase(DEPENDENT)
    await asyncio.sleep(1)
    run.kill()
    run.weather.outages["Lease"] = 500
    kept = {"ownerReferences": [reference_to(root)], "labels": {"gcd/keep": "true"}}
    _make(run, Key("Lease", HOME, "child"), **kept)
    run.store.delete(TENANT)
    await asyncio.sleep(run.random.uniform(5, 15))
    run.weather.outages.clear()


@plot
async def crashing_app(run):
    """An app outlives its owner, and then its Pod stops being Ready."""
    await begin(run, "Deployment", whenServing="hold")
    app = _make(run, Key("Deployment", HOME, "app"), **LINK)
    pod = key_of(_make(run, Key("Pod", HOME, "app"), ownerReferences=[reference_to(app)]))
    run.store.merge(pod, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    await _lose_the_owner(run)
    await asyncio.sleep(run.random.uniform(10, 30))
    run.store.merge(pod, {"status": {"conditions": None}})
    if run.random.random() < 0.5:
        run.kill()


@plot
async def restore(run):
    """etcd goes back to before a user finished, or to before a change to the owner."""
    await begin(run, grace="20s", unseenGrace="20s")
    if run.random.random() < 0.5:
        changed, change = Key("Pod", HOME, "user"), {"status": {"phase": "Succeeded"}}
        _make(run, changed, WAYS[0], DEPENDENT)
        await _lose_the_owner(run)
    else:
        changed, change = TENANT, {"metadata": {"labels": {"changed": "true"}}}
    await asyncio.sleep(1)
    run.back_up()
    run.store.merge(changed, change)
    await asyncio.sleep(run.random.uniform(0.5, 3))
    run.restore()
    if changed == TENANT:
        run.store.delete(TENANT)


@plot
async def reinstall(run):
    """The owners' CRD is removed, with or just after the owner, and may come back."""
    random = run.random
    await begin(run, grace="30s", unseenGrace="300s")
    run.store.delete(TENANT)
    await asyncio.sleep(random.choice((0, 0.5)))
    if random.random() < 0.5:
        run.lag({CRD}, 100)
    if random.random() < 0.3:
        run.store.merge(DEFINITIONS["Tenant"], {"metadata": {"finalizers": ["example.com/slow"]}})
        run.store.delete(DEFINITIONS["Tenant"])
    else:
        run.store.erase(DEFINITIONS["Tenant"])
        await asyncio.sleep(random.uniform(1, 10))
        run.people.install("Tenant")


@plot
async def restart(run):
    """gcd is killed in the middle of a cascade."""
    await begin(run)
    await drill.restart_in_a_cascade(run)


@plot
async def slow_leak(run):
    """Garbage comes one by one under a breaker, and gcd is killed after each."""
    await begin(run, grace="0s", unseenGrace="0s")
    run.configure(run.config | {"breaker": {"maxDeletes": 2, "window": "600s"}})
    for _ in range(run.random.randint(3, 5)):
        run.people.leak()
        await asyncio.sleep(40)
        run.kill()


@plot
async def namesake(run):
    """Another object takes the name and the version of one whose deletion is on its way."""
    await begin(run, grace="0s")
    run.people.ambush_write = lambda key: (
        key == DEPENDENT and run.people.replace(key, by_restore=True)
    )
    run.weather.ambush = 1.0
    await _lose_the_owner(run)
    await asyncio.sleep(1)
    run.weather.ambush = 0.0


@plot
async def stuck_finalizer(run):
    """A resource waits for its operator, which is slow, and may be removed."""
    listed = {"name": CLEANUP, "controller": OPERATOR._asdict(), "after": "0s"}
    await begin(run, "Widget", finalizers=[listed])
    run.store.create(new(OPERATOR))
    run.store.create(new(Key("Widget", HOME, "w1"), finalizers=[CLEANUP], **LINK))
    await _lose_the_owner(run)
    await asyncio.sleep(run.random.uniform(0, 10))
    run.store.delete(OPERATOR)


@plot
async def where(run):
    """Objects move into a filter, out of it, or make it fail, before and during their wait."""
    random = run.random
    dependents = [{"kind": "ConfigMap", "where": random.choice(FILTERS)}]
    await begin(run, dependents=dependents, unseenGrace="10s")
    keys = [Key("ConfigMap", HOME, outcome) for outcome in SIZES]
    for key in keys:
        run.store.create(sized(new(key, **LINK), key.name))
    await _lose_the_owner(run)
    await asyncio.sleep(random.uniform(0, 4))
    run.people.resize(DEPENDENT)
    await asyncio.sleep(random.uniform(10, 30))
    run.people.resize(random.choice(keys[1:]))


@plot
async def cron(run):
    """Only runs of `--once` meet the garbage, whose wait is short, or too long for one run."""
    unseen = ("30s", "100s", "3600s")[run.seed % 3]
    await begin(run, "Secret", setup="once", unseenGrace=unseen)
    _make(run, Key("Secret", HOME, "s1"), **LINK)
    await _lose_the_owner(run)
    if unseen == "3600s":
        await asyncio.sleep(700)
        run.store.create(new(TENANT))


@plot
async def lost_lease(run):
    """The leader can't renew its Lease, in a cascade that outlasts it."""
    await begin(run, setup="replicas", grace="0s")
    run.configure(run.config | {"limits": {"requestsPerSecond": 1}})
    for number in range(25):
        _make(run, Key("ConfigMap", HOME, f"bulk{number}"), **LINK)
    await asyncio.sleep(30)
    run.trouble((NO_RENEWALS, SLOW_RENEWALS, PARTITION)[run.seed % 3], run.random.uniform(20, 40))
    await _lose_the_owner(run)


@plot
async def hand_over(run):
    """Garbage comes one by one under a breaker, and the other replica leads after each."""
    await begin(run, setup="replicas", grace="0s", unseenGrace="0s")
    run.configure(run.config | {"breaker": {"maxDeletes": 2, "window": "600s"}})
    for _ in range(run.random.randint(3, 4)):
        run.people.leak()
        await asyncio.sleep(35)
        run.random.choice((run.stop, run.kill, lambda: run.trouble(PARTITION, 20)))()


def _make(run, key, way=None, used=None, **metadata):
    body = run.scenario.plain(key, **metadata)
    return run.store.create(needing(body, way, used) if way else body)


def _way(user, used):
    return next(way for way in WAYS if user.kind in way.users and used.kind in way.targets)


def _use(run, used):
    way = next(each for each in WAYS if each.sort == "reference" and used.kind in each.targets)
    _make(run, key_in(HOME, way.users[0], "outsider"), way, used)


async def _lose_the_owner(run):
    await asyncio.sleep(1)
    run.store.delete(TENANT)
