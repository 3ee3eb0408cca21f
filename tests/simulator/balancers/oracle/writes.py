"""Judging each write to a load balancer or a part, as it arrives."""

import math

from tests.simulator.balancers.bodies import (
    BALANCER,
    DELETE_AFTER,
    USERS,
    key_for,
    parts_of,
    users_of,
)
from tests.simulator.balancers.oracle import needs
from tests.simulator.disks.bodies import name_of
from tests.simulator.disks.oracle.gates import GatedOracle
from tests.simulator.objects import STATE, key_of, time_of, truth, uid, version
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import ROUNDING


class BalancerOracle(GatedOracle):
    def __init__(self, store, lag):
        super().__init__(store)
        self.tagged = set()  # all that gcd has tagged
        self.left = {}  # by part: the name of the load balancer that gcd deleted
        self._lag = lag  # of the cloud's reads, at most
        self.warned = {}  # by load balancer: when gcd sent its latest warning
        store.listeners.append(self._note_adoption)

    def landed(self, sent, verb, change):
        if change.key != STATE or verb == "delete":
            self.judge(sent, verb, change.key, [("needed", "no policy covers it")])

    def arriving(self, sent, action, name, tags=None):
        """A write to the cloud, which may yet refuse it."""
        if (body := self._store.objects.get(key_for(name))) is None:
            return
        objections = self._tagging(sent, body, tags) if tags else self._deleting(sent, body)
        self.judge(sent, f"{action} {body['kind']}", name, objections)

    def _note_adoption(self, change):
        """A part that another load balancer takes up follows that one, or its controller."""
        if change.key.kind == BALANCER and change.after:
            before = change.before["parts"] if change.before else ()
            for part in (each for each in change.after["parts"] if each not in before):
                self.left.pop(part, None)

    def _cloud_states(self, sent, body):
        """Each state that a read in the race may have shown it in."""
        states = self._store.states_since(sent.race_began - self._lag)
        return [(state[key_of(body)], state) for state in states if key_of(body) in state]

    def _tagging(self, sent, body, tags):
        name = name_of(body)
        self.tagged.add(name)
        if not all(key.startswith("gcd/") and key != "gcd/keep" for key in tags):
            yield "needed", "it writes tags that are not gcd's"
        if why := truth(self._store.life_of(body)[0].after)["foreign"]:
            yield "needed", f"it is {why}"
        if tags.get(DELETE_AFTER) and tags[DELETE_AFTER] != body["tags"].get(DELETE_AFTER):
            self.tally["warn of a load balancer"] += 1
            self.warned[name] = sent.time

    def _deleting(self, sent, body):
        name, settings = name_of(body), needs.settings_of(sent.config)
        if "after" not in settings:
            yield "needed", "its policy has no after"
        for reason in sorted(self._lasting(sent, body)):
            yield "needed", reason
        began, wait = self._last_wanted(sent, body), seconds(settings["after"])
        if sent.time + ROUNDING < began + wait:
            yield "wait", f"its wait of {wait:g}s can't have begun before {began:.3f}s"
        yield from self.outside_windows(sent)
        kept = (
            each.get("balancer") or each["part"] for _, _, each in self._records[: sent.records]
        )
        if not any(each["uid"] == name for each in kept):
            yield "journal", "the journal has no record of it"
        if body["kind"] != BALANCER:
            if not self._follows_one(body):
                yield "needed", "gcd never set out to delete a load balancer that it was made for"
            return
        yield from self._unwarned(sent, body, began)
        if not body["protected"]:
            yield from self.over_the_limit(sent)
            self._expect_parts(sent, body)

    def _lasting(self, sent, body):
        """The reasons that held during the whole of the race, so that no race excuses them."""
        versions = self._cloud_states(sent, body)
        lasting = set.intersection(*(needs.in_the_cloud(*each) for each in versions))
        members = self._throughout(versions, needs.family)
        states = self._store.states_since(sent.race_began)
        lasting |= set.intersection(*(needs.in_the_cluster(body, members, x) for x in states))
        shown = needs.mentions(body, sent.witness.view.answerable({}, sent.time))
        return lasting | shown.intersection(*(needs.mentions(body, x) for x in states))

    def _throughout(self, versions, find):
        names = set.intersection(*(set(map(name_of, find(*each))) for each in versions))
        return [each for each in find(*versions[-1]) if name_of(each) in names]

    def _last_wanted(self, sent, body):
        """No wait begins before it was made, or before an owner went that this process saw."""
        stack, shown = truth(body).get("stack"), sent.witness.view.first_shown
        history = self._store.history[self._store.life_of(body)[0].serial :]
        # A part's first wait was its load balancer's.
        began = body["began"] if body["kind"] == BALANCER else -math.inf
        for change in history:
            owner = change.before
            if stack and change.key.kind in USERS and owner and truth(owner).get("owns") == stack:
                if shown.get((uid(owner), version(owner)), sent.time) < sent.race_began:
                    began = max(began, min(change.time, sent.race_began))
        return began

    def _follows_one(self, part):
        changes = (x.after for x in self._store.by_kind[BALANCER] if x.after)
        used_by = (x for x in changes if name_of(part) in x["parts"] and name_of(x) in self.tagged)
        return any(needs.was_made_for(part, each) for each in used_by)

    def _expect_parts(self, sent, balancer):
        for part in self._throughout(self._cloud_states(sent, balancer), parts_of):
            alone = users_of(part, self._store.objects) == [balancer]
            if alone and needs.was_made_for(part, balancer):
                self.left[name_of(part)] = balancer["title"]

    def _unwarned(self, sent, body, wanted_at):
        if not (notice := seconds(sent.config["policies"][0].get("warn", "0s"))):
            return
        warned_at = self.warned.get(name_of(body))
        versions = (each["tags"].get(DELETE_AFTER) for each, _ in self._cloud_states(sent, body))
        shown = list(map(time_of, filter(None, versions)))
        if warned_at is None or not shown:
            yield "warned", "gcd has no warning on it"
        elif sent.time + ROUNDING < max(warned_at + notice, min(shown)):
            yield "warned", f"its warning of {notice:g}s was sent at {warned_at:.3f}s"
        elif warned_at + ROUNDING < wanted_at:
            yield "warned", f"it was wanted at {wanted_at:.3f}s, after its warning"
