"""What people do to objects with a lifetime. Each notes what it means under `truth`."""

import math

from tests.simulator.expiry.bodies import (
    CLAIM,
    CLAIM_IN_USE,
    DELETE_AFTER,
    EXPIRES,
    HOLD,
    TIDY,
    TTL,
    UNUSED_SINCE,
    VOLUME,
    claim_of,
    reclaim_of,
)
from tests.simulator.expiry.controllers import reference_to_claim
from tests.simulator.expiry.oracle.causes import taken_along
from tests.simulator.objects import (
    DEFINITIONS,
    STATE,
    Key,
    Need,
    annotations,
    key_in,
    key_of,
    labels,
    merged,
    new,
    terminating,
    timestamp,
    truth,
)
from tests.simulator.scenario import BRIEF, EMPTYING, HOME, reference_to
from tests.simulator.users import WAYS, needing

FAR = 10_000_000  # seconds that no seed lasts
TENANTS = ("a", "b")
_SET = Key("StatefulSet", HOME, "db")
_ORDINALS = [Key(CLAIM, HOME, f"data-db-{ordinal}") for ordinal in range(3)]
_GITOPS = ("kustomize.toolkit.fluxcd.io/name", "argocd.argoproj.io/instance")


class People:
    def __init__(self, run):
        self._run, self._store, self._random = run, run.store, run.scenario.random
        self._scenario, self._chance = run.scenario, run.scenario.chance
        policies, kinds = run.scenario.policies, run.scenario.kinds
        jobs, claims = "Job" in kinds, CLAIM in kinds
        self._changes = {
            self.set_ttl: 5 * ("ttl" in policies),
            self.toggle_tidy: 1.5 * ("unused" in policies or "old" in policies),
            self.link: 1.5 * ("tenants" in policies),
            self.regroup: 1.5 * ("jobs" in policies or "old" in policies),
            self.use_briefly: 8 if "unused" in policies else 1,
            self.use: 1.5,
            self.keep: 1,
            self.keep_until: 1.5,
            self.adopt: 1.5,
            self.track: 0.7,
            self.copy: 1.5,
            self.edit_warning: 1,
            self.reset_clock: 1.5 * ("unused" in policies),
            self.give_child: 1,
            self._store.delete: 0.7,
        }
        self.deeds = {self._on_any(change): weight for change, weight in self._changes.items()} | {
            self.make: 5,
            self.end_user: 2,
            self.use_unseen: 1.5,
            self.toggle_tenant: 4 * ("tenants" in policies),
            self.flap_tenant: 2 * ("tenants" in policies),
            self.finish_job: 5 * jobs,
            self.remove_newest: 3 * ("jobs" in policies or "old" in policies),
            self.scale: 1.5 * claims,
            self.rebind: 3 * claims,
            self.change_volume: 1.5 * claims,
        }

    def install(self):
        for kind in ("Tenant", "Gadget"):
            self._store.create(new(DEFINITIONS[kind], finalizers=[EMPTYING]))
        for name in TENANTS:
            self._store.create(new(Key("Tenant", "", name)))

    def populate(self):
        self.install()
        if CLAIM in self._scenario.kinds and self._chance(0.3):
            self.scale()
        for _ in range(self._random.randint(3, 7)):
            self.make()

    def make(self, kind=None, namespace=HOME):
        pick, policies = self._random.choice, self._scenario.policies
        kind = kind or pick([*self._scenario.kinds, self._scenario.kinds[0]])
        number = pick("12") if kind in ("ServiceAccount", "RoleBinding") else self._store.serial
        key = key_in(namespace, kind, f"{kind.lower()}{number}")
        marks = {"app": pick("xxy")} | ({TIDY: "yes"} if self._chance(0.8) else {})
        if not self.create(key, labels=marks):
            return
        for deed, chance in (
            (self.set_ttl, 0.8 * ("ttl" in policies)),
            (self.link, 0.6 * ("tenants" in policies)),
            (self.finish_job, 0.6 * (kind == "Job")),
            (self.adopt, 0.15),
            *((each, 0.07) for each in (self.use, self.keep, self.keep_until, self.track)),
        ):
            if self._chance(chance if namespace == HOME else min(chance, 0.2)):
                deed(key)
        for inside in self._random.sample((CLAIM, CLAIM, "ConfigMap"), 2):
            if kind == "Namespace":
                self.make(inside, key.name)

    def set_ttl(self, key):
        pick, now = self._random.choice, math.floor(self._store.now())
        if self._chance(0.7):
            self.give_ttl(key, pick((0, 5, 5, 20, 20, 45, 90, FAR, None, "bad")))
        else:
            self.give_expiry(key, pick((now - 100, now + 5, now + 30, now + 90, FAR, None)))

    def give_expiry(self, key, end):
        text = None if end is None else timestamp(end)
        self._mark(key, {"expires": end}, annotations={EXPIRES: text})

    def give_ttl(self, key, ttl):
        text = {None: None, "bad": "a while"}.get(ttl, f"{ttl}s")
        self._mark(key, {"ttl": ttl}, annotations={TTL: text})

    def toggle_tidy(self, key):
        self._mark(key, {}, labels={TIDY: None if TIDY in labels(self._body(key)) else "yes"})

    def link(self, key):
        self._mark(key, {}, labels={"tenant": self._random.choice((*TENANTS, "ghost", None))})

    def regroup(self, key):
        self._mark(
            key, {}, labels={"app": "y" if labels(self._body(key)).get("app") == "x" else "x"}
        )

    def keep(self, key):
        kept = not truth(self._body(key)).get("kept")
        self._mark(key, {"kept": kept}, annotations={"gcd/keep": "true" if kept else None})

    def keep_until(self, key):
        now = math.floor(self._store.now())
        end = self._random.choice((now - 5, now + 10, now + 40, now + 90, FAR, math.inf, None))
        text = (
            {None: None, math.inf: "next week"}[end] if end in (None, math.inf) else timestamp(end)
        )
        self._mark(key, {"kept_until": end}, annotations={"gcd/keep-until": text})

    def track(self, key):
        """Give it to a GitOps tool, or take it away."""
        tracked = not truth(self._body(key)).get("tracked")
        marks = dict.fromkeys(_GITOPS) | ({self._random.choice(_GITOPS): "app"} if tracked else {})
        self._mark(key, {"tracked": tracked}, labels=marks)

    def adopt(self, key):
        """Give it an owner or a controller, which may be a Job that expires itself."""
        if key.namespace != HOME or key.kind not in ("ConfigMap", CLAIM, "Job"):
            return
        parent = self._body(self._some("Job")) if key.kind != "Job" else None
        if parent is None or self._chance(0.4):
            kind = self._random.choice(("Deployment", "Gadget"))
            parent = self.create(Key(kind, HOME, f"parent{self._store.serial}"))
        owners = [reference_to(parent, controller=self._chance(0.5))]
        self._mark(key, {}, ownerReferences=owners if self._chance(0.85) else None)

    def copy(self, key):
        """With gcd's own annotations, under a new name or in place of the original."""
        if key.kind in ("ConfigMap", "Secret"):
            metadata = self._body(key)["metadata"]
            if self._chance(0.5) and not taken_along(self._body(key), self._store.objects):
                self._store.erase(key)
            else:
                key = key._replace(name=f"copy{self._store.serial}")
            parts = ("labels", "annotations", "truth")
            self.create(key, **{part: metadata.get(part) for part in parts})

    def edit_warning(self, key):
        """Remove `gcd/delete-after`, or move it either way."""
        if DELETE_AFTER in annotations(self._body(key)):
            self.move_warning(key, self._random.choice((None, -10, 90)))

    def move_warning(self, key, from_now):
        moved = from_now and timestamp(self._store.now() + from_now)
        self._mark(key, {}, annotations={DELETE_AFTER: moved})

    def reset_clock(self, key):
        if UNUSED_SINCE in annotations(self._body(key)):
            self._mark(key, {"reset_at": self._store.serial}, annotations={UNUSED_SINCE: None})

    def give_child(self, key):
        """That is a use to `unused`. Under any other cause, the child just goes along."""
        if key.kind == "ConfigMap" and self._is_open(key.namespace):
            owners = [reference_to(self._body(key), controller=False)]
            child = Key("Lease", key.namespace, f"user{self._store.serial}")
            self.create(child, ownerReferences=owners, truth={"needs": [Need("child", key)]})

    def use(self, key, by=None):
        """Return the user's key, if one could be made."""
        if key.kind in ("ServiceAccount", "RoleBinding"):
            return _partner(key) if self.create(_partner(key)) else None
        ways = [
            (kind, way)
            for way in WAYS
            for kind in ([by] if by else ("Pod", "Deployment", "Gadget"))
            if key.kind in way.targets and kind in way.users and not way.from_afar
            if way.sort == ("mention" if kind == "Gadget" else "reference")
        ]
        if not ways or not self._is_open(key.namespace):
            return None
        kind, way = self._random.choice(ways)
        user = Key(kind, key.namespace, f"user{self._store.serial}")
        self._store.create(needing(new(user, finalizers=[BRIEF] * (kind == "Pod")), way, key))
        return user

    def use_briefly(self, key):
        if user := self.use(key):
            self._run.tally["brief use"] += 1
            self._run.loop.call_later(1, self.erase, user)

    def use_unseen(self):
        if (key := self._some(*self._scenario.kinds)) and (user := self.use(key)):
            self._run.lag({user.kind})

    def end_user(self):
        users = [
            key for key in self._store.objects if key.name.startswith(("user", "parent", "db"))
        ]
        if users:
            self._store.delete(self._random.choice(users))

    def toggle_tenant(self):
        self.toggle(Key("Tenant", "", self._random.choice(TENANTS)))

    def flap_tenant(self):
        self.toggle(key := Key("Tenant", "", self._random.choice(TENANTS)))
        self._run.later(self._random.choice((0.01, 1, 5, 25)), self.toggle, key)

    def finish_job(self, key=None, end=None):
        key = key or self._some("Job")
        if key and "finished" not in truth(self._body(key)):
            now = math.floor(self._store.now())
            end = end or self._random.choice(
                ("Complete", "Complete", "Failed", "SuccessCriteriaMet")
            )
            condition = {"type": end, "status": "True", "lastTransitionTime": timestamp(now)}
            meaning = {} if end == "SuccessCriteriaMet" else {"finished": now}
            patch = {"status": {"conditions": [condition]}, "metadata": {"truth": meaning}}
            self._store.merge(key, patch)

    def remove_newest(self):
        """Take the newest member out of its group, perhaps behind a watch that lags."""
        kind = "Job" if "jobs" in self._scenario.policies else "ConfigMap"
        members = [body for key, body in self._store.objects.items() if key[:2] == (kind, HOME)]
        if members:
            newest = max(
                members,
                key=lambda b: (truth(b).get("finished", -1), b["metadata"]["creationTimestamp"]),
            )
            if self._chance(0.6):
                self._run.lag({kind})
            self._random.choice((self._store.delete, self.regroup))(key_of(newest))

    def scale(self, replicas=None):
        """A set at zero is only paused, so none of its claims is spare."""
        replicas = replicas or self._random.randint(0, 3)
        needs = [
            Need("spare" if 0 < replicas <= ordinal else "reference", claim)
            for ordinal, claim in enumerate(_ORDINALS)
        ]
        spec = {"replicas": replicas, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
        fields = {"spec": spec, "metadata": {"truth": {"needs": needs}}}
        if _SET in self._store.objects:
            self._store.merge(_SET, fields)
        else:
            self._store.create(merged(new(_SET), fields))
        for claim in _ORDINALS[: replicas or 2]:
            self.create(claim, labels={TIDY: "yes", "app": "x"})

    def rebind(self):
        """Give a kept volume a new claim, and the two to each other in one of three ways."""
        objects = self._store.objects
        kept = [b for b in objects.values() if HOLD in annotations(b) and not claim_of(b, objects)]
        kept = [each for each in kept if reclaim_of(each) == "Retain"]
        if not kept:
            return
        self._run.tally["rebind"] += 1
        volume = key_of(self._random.choice(kept))
        key = Key(CLAIM, HOME, f"again{self._store.serial}")
        fields, marks = {"spec": {"volumeName": volume.name}}, {TIDY: "yes", "app": "x"}
        claim = self._store.create(new(key, fields, labels=marks, finalizers=[CLAIM_IN_USE]))
        if self._chance(0.5):
            self.set_ttl(key)
        if self._chance(0.3):
            self._run.lag({self._random.choice((CLAIM, VOLUME))})
        if self._chance(0.8):  # otherwise the claim waits, for a person who never comes
            reference = reference_to_claim(claim) if self._chance(0.5) else None
            self._store.merge(volume, {"spec": {"claimRef": reference}})

    def change_volume(self, key=None):
        if key := key or self._some(VOLUME):
            pick = self._random.choice
            pick((self.keep, self.keep_until, self._flip, self._flip, self.copy_hold, self.twin))(
                key
            )

    def ambush_read(self, key):
        if key.kind == "Tenant" and key.name in TENANTS:
            self._run.later(self._random.uniform(0, 0.05), self.toggle, key)

    def ambush_answer(self, verb, key):
        """Use an object while a list of users is on its way."""
        if overtaken := verb == "list" and key.kind == "Pod" and self._chance(0.3):
            self.use_unseen()
        return overtaken

    def ambush_write(self, key):
        if key == STATE or key not in self._store.objects:
            return
        self._run.tally["ambush"] += 1
        if key.kind != VOLUME:
            self._random.choices(list(self._changes), list(self._changes.values()))[0](key)
        elif (claim := claim_of(self._body(key), self._store.objects)) and self._chance(0.7):
            self._random.choice((self.keep, self.use, self._store.delete))(key_of(claim))
        else:
            self._random.choice((self.rebind, lambda: self.change_volume(key)))()

    def _flip(self, key):
        other = "Retain" if reclaim_of(self._body(key)) == "Delete" else "Delete"
        self._store.merge(key, {"spec": {"persistentVolumeReclaimPolicy": other}})

    def twin(self, key):
        """A second volume for the same disk, as people make to get at kept data; or its end."""
        twin, spec = key._replace(name=f"twin-{key.name}"), self._body(key)["spec"]
        if key.name.startswith("twin"):
            self.erase(key)
        elif twin not in self._store.objects:
            spec = {"csi": spec["csi"], "persistentVolumeReclaimPolicy": "Retain"}
            self._store.create(new(twin, {"spec": spec, "status": {"phase": "Available"}}))

    def copy_hold(self, key):
        holds = [
            annotations(b)[HOLD] for b in self._store.objects.values() if HOLD in annotations(b)
        ]
        if holds and HOLD not in annotations(self._body(key)):
            self._mark(key, {}, annotations={HOLD: holds[0]})

    def create(self, key, **metadata):
        store, fields = self._store, {}
        if key in store.objects or not self._is_open(key.namespace):
            return None
        if key.kind == CLAIM:
            fields = {"spec": {"volumeName": f"pv{store.serial}"}}
        elif key.kind in ("ServiceAccount", "RoleBinding"):
            # An account and its binding each keep the other.
            partner = _partner(key)
            metadata["truth"] = {"needs": [Need("reference", partner)]}
            if key.kind == "RoleBinding":
                fields = {"subjects": [{"kind": partner.kind, "name": partner.name}]}
        waits_for = {CLAIM: [CLAIM_IN_USE], "Namespace": [EMPTYING]}.get(key.kind)
        body = store.create(new(key, fields, finalizers=waits_for, **metadata))
        if key.kind == CLAIM:
            reclaim = "Delete" if self._chance(0.85) else "Retain"
            spec = {"claimRef": reference_to_claim(body), "persistentVolumeReclaimPolicy": reclaim}
            volume = Key(VOLUME, "", fields["spec"]["volumeName"])
            spec["csi"] = {"driver": "example.com", "volumeHandle": f"disk-{volume.name}"}
            store.create(new(volume, {"spec": spec, "status": {"phase": "Bound"}}))
        return body

    def _is_open(self, namespace):
        body = self._body(Key("Namespace", "", namespace))
        return namespace in ("", HOME) or bool(body and not terminating(body))

    def toggle(self, key):
        if not self.create(key):
            self.erase(key)

    def erase(self, key):
        if key in self._store.objects:
            self._store.erase(key)

    def _mark(self, key, meaning, **metadata):
        self._store.merge(key, {"metadata": metadata | {"truth": meaning}})

    def _body(self, key):
        return self._store.objects.get(key)

    def _some(self, *kinds):
        keys = [key for key in self._store.objects if key.kind in kinds and key != STATE]
        return self._random.choice(keys) if keys else None

    def _on_any(self, change):
        def deed():
            if key := self._some(*self._scenario.kinds):
                change(key)

        return deed


def _partner(key):
    """An account's binding, or a binding's account."""
    other = "ServiceAccount" if key.kind == "RoleBinding" else "RoleBinding"
    return Key(other, HOME, other.lower() + key.name[-1])
