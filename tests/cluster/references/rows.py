"""The rows of the YAML files beside this one, each as objects on a cluster.

| Key | Meaning |
|---|---|
| `target` | The linked object: a kind, or some fields to merge over that kind's in kinds.yaml |
| `twin` | The fields of its twin, which has its kind and its owner, and which nothing needs |
| `user` | The object that needs it, in the same form. Without one, it is its own user |
| `field` | The user's field that `plan` must name. It is set to `value`, by default the name |
| `through` | The same, where the row sets the field itself |
| `with` | More objects, which have no link |
| `until` | What ends the use, in place of the user's deletion: a `status`, or `with: deleted` |
| `anywhere` | The user may mean any namespace, so a namesake in another would stay too |
| `alone` | The row has a namespace of its own |

TARGET and USER stand for the names of those two, UID for the user's, HERE for the user's
namespace and THERE for another.
"""

import json
import re
from pathlib import Path

from ruamel.yaml import YAML

from gcd.sandbox import bodies
from tests.support.fields import at, overlay

LINK = "example.com/tenant"
TENANT = {"apiVersion": "example.com/v1", "kind": "Tenant"}
NAMESPACES = ("here", "there", "far")
CLUSTER_SCOPED = {
    *("Tenant", "ClusterWidget", "ClusterIssuer", "GatewayClass", "GMSACredentialSpec"),
    "ProviderConfig",
}


def load(name):
    return YAML(typ="safe", pure=True).load(Path(__file__).with_name(f"{name}.yaml"))


KINDS = load("kinds")


def whole(part):
    """A row's object, with all that the server asks of its kind."""
    part = {"kind": part} if isinstance(part, str) else part
    return part if "apiVersion" in part else overlay(KINDS[part["kind"]], part)


class Row:
    def __init__(self, number, spec):
        self.spec = spec
        self.field = spec.get("field") or spec.get("through")
        self.owner = f"owner-{number}"
        here = f"alone-{number}" if spec.get("alone") else "here"
        self._words = {"TARGET": f"t{number}", "USER": f"u{number}", "HERE": here, "THERE": "there"}

    @property
    def parts(self):
        named = (self.spec["target"], self.spec.get("user"), *self.spec.get("with", ()))
        return [whole(part) for part in named if part]

    def build(self, api, pem):
        """Create its objects: `target`, `twins`, `user` and `others`."""
        self._api, spec = api, self.spec
        self._words["PEM"] = json.dumps(pem)[1:-1]
        if spec.get("alone"):
            api.create(bodies.namespace(self._words["HERE"]))
        api.create({**TENANT, "metadata": {"name": self.owner}})
        link = at(f"metadata.labels.{LINK}", self.owner)
        field = at(spec["field"], spec.get("value", "TARGET")) if "field" in spec else {}
        target = overlay(whole(spec["target"]), link, {} if "user" in spec else field)
        user = overlay(whole(spec["user"]), field) if "user" in spec else None

        self.user = None
        if "UID" in json.dumps(target):
            self.user = self._create(user, "USER")
            self._words["UID"] = self.user["metadata"]["uid"]
        self.target = self._create(target, "TARGET")
        self.user = self.user or (self._create(user, "USER") if user else self.target)
        self.others = [self._create(whole(part), "USER-too") for part in spec.get("with", ())]

        metadata = self.target["metadata"]
        plain = overlay(whole(target["kind"]), link)
        beside = {"metadata": {"namespace": metadata.get("namespace", "HERE")}}
        self.twins = [self._create(overlay(plain, beside, spec.get("twin", {})), "TARGET-twin")]
        if "namespace" in metadata and not spec.get("anywhere"):
            far = {"metadata": {"namespace": "far", "name": metadata["name"]}}
            self.twins.append(self._create(overlay(plain, far), ""))

    def end_use(self):
        until = self.spec.get("until", {})
        if "status" in until:
            self._api.patch_status(self.user, until["status"])
        elif self.user is self.target:
            self._api.patch(self.target, at(self.field, None))
        else:
            for body in self.others if "with" in until else [self.user]:
                self._api.delete(body)

    def _create(self, body, name):
        body = overlay({"metadata": {"name": "NAME", "namespace": "HERE"}}, body)
        text = json.dumps(body).replace('NAME"', f'{name}"').replace("NAME.", f"{name}.")
        pattern = "|".join(self._words)
        body = json.loads(re.sub(rf"\b({pattern})\b", lambda word: self._words[word[0]], text))
        if "/namespaces/" not in self._api.path(body):
            del body["metadata"]["namespace"]
        status = body.pop("status", None)
        created = self._api.create(body)
        return self._api.patch_status(created, status) if status else created
