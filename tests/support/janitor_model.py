"""What kube-janitor would delete, from its documented rules. It shares no code with the import."""

from dataclasses import dataclass, field
from datetime import datetime

import jmespath

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
DEPLOYED_AT = "example.com/deployed-at"


@dataclass
class Thing:
    """An object, with what only the server or a hook would know of it."""

    plural: str
    body: dict
    context: dict = field(default_factory=dict)


@dataclass
class Janitor:
    rules: list
    include_resources: tuple = ("all",)
    exclude_resources: tuple = ("events", "controllerrevisions")
    include_namespaces: tuple = ("all",)
    exclude_namespaces: tuple = ("kube-system",)
    deployment_time_annotation: str = ""

    def deletes(self, thing, now):
        metadata = thing.body["metadata"]
        annotations = metadata.get("annotations", {})
        namespace = metadata["name"] if thing.plural == "namespaces" else metadata.get("namespace")
        if not (
            namespace
            and _passes(namespace, self.include_namespaces, self.exclude_namespaces)
            and _passes(thing.plural, self.include_resources, self.exclude_resources)
        ):
            return False
        if "janitor/expires" in annotations and _time(annotations["janitor/expires"]) < now:
            return True
        ttl = annotations.get("janitor/ttl") or self._first_ttl(thing)
        seconds = int(ttl[:-1]) * UNITS[ttl[-1]] if ttl[:-1].isdigit() else 0
        starts = (metadata["creationTimestamp"], annotations.get(self.deployment_time_annotation))
        return 0 < seconds < now - max(_time(start) for start in starts if start)

    def _first_ttl(self, thing):
        document = {**thing.body, "_context": thing.context}
        for rule in self.rules:
            applies = {"*", thing.plural} & set(rule["resources"])
            if applies and jmespath.search(rule["jmespath"], document):
                return rule["ttl"]
        return ""


def _passes(name, included, excluded):
    return name not in excluded and ("all" in included or name in included)


def _time(text):
    return datetime.fromisoformat(text).timestamp()
