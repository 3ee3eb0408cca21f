"""Short stories for what storms meet only rarely. The seed draws their details."""

import asyncio

from tests.simulator.expiry.bodies import CLAIM, HOLD, TIDY, VOLUME
from tests.simulator.faults import Weather
from tests.simulator.objects import Key, annotations
from tests.simulator.oracle.windows import every
from tests.simulator.scenario import HOME

SYNCED = 2.0


async def _begin(run, **policies):
    """Each policy has these settings, over ones that wait for nothing."""
    plain = {"grace": "0s", "warn": "0s", "keepData": "0s", "despite": [], "windows": []}
    plain |= {"mode": "enforce"}
    policies = [run.scenario.policy(name) | plain | own for name, own in policies.items()]
    run.config |= {"mode": "enforce", "breaker": False, "policies": policies}
    run.weather, run.server.large = Weather(), ()
    run.controllers.collecting = True
    run.people.install()
    run.start()
    await asyncio.sleep(SYNCED)


def _make(run, kind, name, namespace=HOME, **labels):
    key = Key(kind, "" if kind == "Namespace" else namespace, name)
    labels = {name: value for name, value in ({TIDY: "yes", "app": "x"} | labels).items() if value}
    run.people.create(key, labels=labels)
    return key


async def _until(condition):
    while not condition():
        await asyncio.sleep(0.05)


async def newest(run):
    """An object is about to expire when a newer one comes, or leaves its group unseen."""
    story, kind = run.seed % 3, ("ConfigMap", "Job")[run.seed // 3 % 2]
    expire = {"after": "20s", "keepNewest": 1, "groupBy": "metadata.labels.app"}
    await _begin(run, old={"expire": expire}, jobs={"expire": expire | {"from": "finished"}})
    run.people.create(Key("Job", HOME, "running"), labels={"app": "x"})
    for name in ("older", "newer"):
        await asyncio.sleep(run.random.uniform(1, 4) + 25 * (story == 2))
        key = _make(run, kind, name)
        if kind == "Job":
            run.people.finish_job(key, "Complete")
    await asyncio.sleep(run.random.uniform(1, 10))
    if story < 2:
        run.lag({kind}, 60)
        (run.store.delete, run.people.regroup)[story](key)
    else:
        run.clear_up()
    await run.calm(after=70)


async def brief_use(run):
    """An unused object is used for a moment, or copied with its stamp, and gcd may restart."""
    run.clear_up()
    await _begin(run, unused={"unused": {"after": "60s"}})
    key = _make(run, "ConfigMap", "idle")
    await asyncio.sleep(run.random.uniform(15, 25))
    story = run.seed % 6
    if story == 4:
        run.people.reset_clock(key)
    elif story == 5:
        run.people.give_child(key)
    elif story == 0:
        run.people.copy(key)
    elif story == 1:
        run.people.use_briefly(key)
    elif story == 2:
        run.people.erase(run.people.use(key))  # the two events come together
    else:
        user = run.people.use(key)
    await asyncio.sleep(3)
    if story == 3 or run.random.random() < 0.5:
        run.kill()
    if story == 3:
        run.people.erase(user)
    await run.calm(after=40)


async def frequent_use(run):
    """An object is used again and again, as by a CronJob, and then gcd restarts."""
    run.clear_up()
    await _begin(run, unused={"unused": {"after": "90s"}})
    key = _make(run, "ConfigMap", "busy")
    for _ in range(run.random.randint(3, 12)):
        await asyncio.sleep(run.random.uniform(3, 30))
        run.people.use_briefly(key)
    await asyncio.sleep(5)
    run.kill()
    await run.calm(after=40)


async def interlude(run):
    """An unused object is used while its policy only reports, or is out of the config."""
    await _begin(run, unused={"unused": {"after": "60s"}}, jobs={})
    key, config = _make(run, "ConfigMap", "idle"), run.config
    await asyncio.sleep(5)
    unused, jobs = config["policies"]
    run.configure(config | {"policies": [jobs, unused | {"mode": "report"}][: 1 + run.seed % 2]})
    await asyncio.sleep(run.random.uniform(10, 60))
    run.people.use_briefly(key)
    await asyncio.sleep(5)
    run.configure(config)
    await run.calm()


async def copied_stamp(run):
    """An object is made again, with gcd's annotations, while gcd is down."""
    await _begin(run, unused={"unused": {"after": "60s"}, "warn": "40s"})
    key = _make(run, "ConfigMap", "idle")
    await asyncio.sleep(run.random.uniform(25, 50))
    run.kill()
    run.people.copy(key)
    await run.calm(after=40)


async def newest_again(run):
    """An object has been warned, and then the only newer one is deleted."""
    run.clear_up()
    await _begin(run, old={"expire": {"after": "5s", "keepNewest": 1}, "warn": "5000s"})
    for name in ("older", "newer"):
        key = _make(run, "ConfigMap", name)
        await asyncio.sleep(run.random.uniform(2, 10))
    run.store.delete(key)
    await run.calm()


async def second_warning(run):
    """A warning is edited, or its cause ends and returns before gcd can take it off."""
    await _begin(run, ttl={"warn": "30s"}, tenants={"warn": "30s", "unseenGrace": "0s"})
    story, people = run.seed % 4, run.people
    key = _make(run, "ConfigMap", "warned", **({"tenant": "a"} if story == 0 else {}))
    tenant = Key("Tenant", "", "a")
    await asyncio.sleep(1)
    if story == 0:
        people.toggle(tenant)
    else:
        people.give_ttl(key, 20)
    await asyncio.sleep(run.random.uniform(5, 15))
    if story == 0:
        people.toggle(tenant)
        people.toggle(tenant)
    elif story == 1:
        people.give_ttl(key, 25)
    elif story == 2:
        people.move_warning(key, run.random.choice((-10, 90, 90)))
    else:
        people.give_ttl(key, None)
    await run.calm(after=5)


async def two_warnings(run):
    """Two causes find one object due together, and each policy warns."""
    pick = run.random.choice
    own = [
        {"warn": pick(("20s", "20s", "5s")), "windows": pick(([], [], [every(3, 10)]))}
        for _ in range(2)
    ]
    await _begin(run, ttl=own[0], old=own[1] | {"expire": {"after": "1s"}})
    run.people.give_ttl(_make(run, "ConfigMap", "both"), 0)
    await run.calm()


async def held_after_all(run):
    """Two policies warn of a Namespace that neither may delete, as a TTL in it can't be read."""
    await _begin(run, ttl={"warn": "20s"}, tenants={"warn": "5s", "unseenGrace": "0s"})
    namespace = _make(run, "Namespace", "preview", tenant="ghost")
    run.people.give_ttl(namespace, 0)
    run.people.give_ttl(_make(run, "ConfigMap", "inside", namespace.name), "bad")
    await run.calm()


async def stopped_clock(run):
    """One policy of disuse keeps an object that another, which warns, would take."""
    own = {"unused": {"after": "5s"}}
    await _begin(run, unused=own, idle=own | {"despite": ["gitops"], "warn": "20s"})
    run.people.track(_make(run, "ConfigMap", "tracked"))
    await run.calm()


async def waived_use(run):
    """A spare claim has expired, which its StatefulSet blocks, and is unused under `scaledDown`."""
    old = {"expire": {"after": "1s"}, "warn": run.random.choice(("0s", "5s"))}
    await _begin(
        run, old=old, unused={"unused": {"after": "20s", "scaledDown": True}, "warn": "5s"}
    )
    run.people.scale(3)
    run.people.scale(1)
    await run.calm()


async def onlooker(run):
    """A policy that only reports finds an object due before one that enforces does."""
    watching = {"mode": "report", "warn": run.random.choice(("0s", "5s"))}
    await _begin(run, unused=watching | {"unused": {"after": "5s"}}, ttl={"warn": "5s"})
    run.people.give_ttl(_make(run, "ConfigMap", "both"), 45)
    await run.calm()


async def second_thoughts(run):
    """A policy that has warned is made to report, while another goes on enforcing."""
    await _begin(run, old={"expire": {"after": "5s"}, "warn": "70s"}, ttl={})
    _make(run, "ConfigMap", "warned")
    await asyncio.sleep(run.random.uniform(5, 60))
    old, ttl = run.config["policies"]
    run.configure(run.config | {"policies": [old | {"mode": "report"}, ttl]})
    await run.calm()


async def longer_grace(run):
    """Something that expired long ago has been warned, and a person buys time with `grace`."""
    await _begin(run, ttl={"warn": "20s"})
    key = _make(run, "ConfigMap", "overdue")
    run.people.give_expiry(key, -1000)
    await asyncio.sleep(run.random.uniform(1, 15))
    run.configure(run.config | {"policies": [run.config["policies"][0] | {"grace": "70s"}]})
    if run.random.random() < 0.5:
        run.kill()
    await run.calm()


async def closing_window(run):
    """An object falls due as its window closes."""
    await _begin(run, ttl={"windows": [every(1, 25)]})
    key = _make(run, "ConfigMap", "due")
    await asyncio.sleep(run.random.uniform(24.94, 24.98) - run.loop.time())
    run.people.give_ttl(key, 0)
    await run.calm(after=15)


async def blind(run):
    """A kind can't be read that has a user, or the volume of a claim."""
    kind = ("Gadget", VOLUME)[run.seed % 2]
    await _begin(
        run, unused={"unused": {"after": "20s"}, "keepData": "20s"}, ttl={"keepData": "20s"}
    )
    run.weather.outages[kind] = run.random.choice((403, 500))
    run.kill()
    if kind == VOLUME:
        run.people.give_ttl(_make(run, CLAIM, "data"), 5)
    else:
        run.people.use(_make(run, "ConfigMap", "used"), by="Gadget")
    await run.calm(after=120)


async def kept_data(run):
    """Something happens between the Retain and the deletion of a claim, or of its Namespace."""
    random, people, store = run.random, run.people, run.store
    await _begin(run, ttl={"keepData": "30s"})
    root = _make(run, "Namespace", "preview") if random.random() < 0.4 else None
    claim = _make(run, CLAIM, "data", root.name if root else HOME)
    root, volume = root or claim, Key(VOLUME, "", store.objects[claim]["spec"]["volumeName"])

    async def kept_and_then_deleted():
        people.keep(root)
        people.use(claim, by="Pod")
        await asyncio.sleep(30)
        run.lag({CLAIM, "Namespace"}, 100)
        store.delete(root)

    deeds = (
        lambda: people.keep(root),
        lambda: (run.kill(), people.keep(root)),
        lambda: run.loop.create_task(kept_and_then_deleted()),
        lambda: run.lag({CLAIM, "Namespace"}, 130),
        run.kill,
        lambda: people.change_volume(volume),
        lambda: None,
    )
    story, retained = run.seed % len(deeds), []

    def on_change(change):
        if change.key == volume and change.after and HOLD in annotations(change.after):
            if not retained:
                run.loop.call_soon(deeds[story])
            retained.append(change)

    def change_first(key):
        if key == volume:
            run.weather.ambush = 0
            people.regroup(volume)

    store.listeners.append(on_change)
    if story == len(deeds) - 1:
        run.weather.ambush, people.ambush_write = 1, change_first
    people.give_ttl(root, 5)
    await run.calm(after=140)


async def two_holds(run):
    """A claim and its Namespace expire together, under policies whose `keepData` differs."""
    await _begin(run, ttl={"keepData": "120s"}, old={"keepData": "20s", "expire": {"after": "5s"}})
    namespace = _make(run, "Namespace", "preview")
    _make(run, CLAIM, "data", namespace.name)
    run.people.give_ttl(namespace, 4 + run.seed % 2)
    await run.calm()


async def two_graces(run):
    """A breaker trips on objects that two policies cover, and `approve` must find them."""
    run.setup = ("daemon", "once")[run.seed % 2]
    old = {"expire": {"after": "1s"}, "grace": "30s"}
    await _begin(run, old=old, ttl={"grace": "10s", "warn": ("0s", "70s")[run.seed // 2 % 2]})
    run.configure(run.config | {"breaker": {"maxDeletes": 1, "window": "600s"}})
    for number in range(3):
        run.people.give_ttl(_make(run, "ConfigMap", f"both{number}"), 1)
    await run.calm()


async def rebinding(run):
    """A kept volume gets a new claim, up to the moment at which its time ends; or a twin."""
    await _begin(run, ttl={"keepData": "30s"})
    claim, other = _make(run, CLAIM, "data"), _make(run, CLAIM, "other")
    kept = Key(VOLUME, "", run.store.objects[claim]["spec"]["volumeName"])
    run.people.give_ttl(claim, 0)
    await _until(lambda: claim not in run.store.objects)
    await asyncio.sleep(run.random.choice((5, 25, 30)) + run.random.random())
    if run.seed % 4 == 1:
        run.people.twin(kept)
    elif run.seed % 4:
        run.people.rebind()
    else:
        volume = Key(VOLUME, "", run.store.objects[other]["spec"]["volumeName"])
        run.store.merge(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
        run.people.copy_hold(volume)
    await run.calm(after=run.random.uniform(0, 60))


async def timed_cron(run):
    """Only runs of `--once` meet the garbage, whose waits are too long for one run."""
    run.setup = "once"
    waits = {"grace": run.random.choice(("10s", "70s")), "warn": run.random.choice(("0s", "20s"))}
    await _begin(run, ttl=waits | {"keepData": "20s"}, unused=waits | {"unused": {"after": "90s"}})
    run.people.give_ttl(_make(run, CLAIM, "data", **{TIDY: None}), 5)
    _make(run, "ConfigMap", "idle")
    await run.calm()


PLOTS = {
    "newest": newest,
    "newest-again": newest_again,
    "brief-use": brief_use,
    "frequent-use": frequent_use,
    "interlude": interlude,
    "copied-stamp": copied_stamp,
    "second-warning": second_warning,
    "two-warnings": two_warnings,
    "second-thoughts": second_thoughts,
    "longer-grace": longer_grace,
    "held-after-all": held_after_all,
    "stopped-clock": stopped_clock,
    "waived-use": waived_use,
    "onlooker": onlooker,
    "closing-window": closing_window,
    "blind": blind,
    "kept-data": kept_data,
    "two-holds": two_holds,
    "two-graces": two_graces,
    "rebinding": rebinding,
    "timed-cron": timed_cron,
}
