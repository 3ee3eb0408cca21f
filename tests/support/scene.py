"""Tenants and their dependents, linked by a label that no other test uses."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until

GROUP = "scene.example.com"
TENANTS = f"/apis/{GROUP}/v1/tenants"
FINALIZER = "example.com/cleanup"


def install_kinds(api):
    """Tenant is cluster-scoped; Widget is namespaced."""
    for kind, namespaced in (("Tenant", False), ("Widget", True)):
        definition = bodies.crd(GROUP, kind, namespaced)
        if not api.exists(definition):
            api.serve_crd(definition)


def name_of(body):
    return body["metadata"]["name"]


class Scene:
    def __init__(self, api, namespace, unique):
        install_kinds(api)
        self.api = api
        self.namespace = namespace
        self.unique = unique
        self.key = f"example.com/{unique('tenant')}"

    def policy(self, *kinds, **overrides):
        """With no waits, so that only a guard keeps an orphan."""
        dependents = [k if isinstance(k, dict) else {"kind": k} for k in kinds or ["ConfigMap"]]
        return {
            "name": "tenants",
            "dependents": dependents,
            "owner": {"kind": f"Tenant.{GROUP}", "name": {"label": self.key}},
            "grace": "0s",
            "unseenGrace": "0s",
            **overrides,
        }

    def config(self, *kinds, **overrides):
        return {"policies": [self.policy(*kinds, **overrides)]}

    def tenant(self, name=None, **extra):
        body = bodies.resource(f"{GROUP}/v1", "Tenant", name or self.unique("tenant"), **extra)
        return self.api.create(body)

    def widget(self, name, **extra):
        return bodies.resource(f"{GROUP}/v1", "Widget", name, self.namespace, **extra)

    def link(self, owner):
        return {self.key: owner if isinstance(owner, str) else name_of(owner)}

    def linked(self, body, owner):
        body["metadata"].setdefault("labels", {}).update(self.link(owner))
        return self.api.create(body)

    def config_map(self, name, owner, **extra):
        return self.linked(bodies.config_map(name, self.namespace, **extra), owner)

    def config_maps(self, count, owner, prefix="many"):
        return self.api.create_many(
            bodies.config_map(f"{prefix}-{n}", self.namespace, labels=self.link(owner))
            for n in range(count)
        )

    def remaining(self):
        return self.api.names("v1", "ConfigMap", self.namespace, selector=self.key)

    def wait_empty(self):
        wait_until(lambda: not self.remaining(), what="every linked ConfigMap to go")

    def catch_up(self):
        """Have gcd collect a new orphan, which shows that it has seen the ConfigMaps before it."""
        self.api.wait_gone(self.config_map(self.unique("marker"), self.unique("nobody")))

    def untouched(self, *objects):
        found = [self.api.get(body) for body in objects]
        return all(now and "deletionTimestamp" not in now["metadata"] for now in found)

    def annotations(self, body):
        return self.api.get(body)["metadata"].get("annotations", {})

    def finalize(self, body):
        self.api.patch(body, {"metadata": {"finalizers": None}})


def verdicts(items):
    """`plan`'s items, as name: (verdict, reason)."""
    return {item["name"]: (item["verdict"], item["reason"]) for item in items}


def identity(body):
    return body["kind"], body["metadata"].get("namespace") or "", name_of(body)


def listed(items):
    """`plan`'s items or blockers, each under the `identity` of its object."""
    return {(item["kind"], item["namespace"] or "", item["name"]): item for item in items}
