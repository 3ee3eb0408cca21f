"""Why a deleted Namespace has not gone. Its fix is that of whatever holds it."""

import asyncio
import json
import re
from collections import defaultdict
from dataclasses import replace

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, dig
from gcd.core.model.text import plural, some
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.checks import admission, api_service, conversion
from gcd.inspect.doctor.checks.terminating import objects
from gcd.inspect.doctor.checks.terminating.objects import Cause
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.findings import Finding, Report
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.shell import join
from gcd.kube.paths import object_path
from gcd.ports.cluster import ClusterError

MOST_RELEASED = 10  # in one command, which must stay short enough to read

_OWN_FINALIZER = "kubernetes"
_DISCOVERY, _CONTENT = "NamespaceDeletionDiscoveryFailure", "NamespaceDeletionContentFailure"
_WRITES = ("change", "delete")
_WEBHOOK = re.compile(r'webhook "([^"]+)"')


class StuckNamespaces:
    def __init__(
        self, exam: Examination, stuck: list[tuple[Kind, Meta]], removers: dict[str, str]
    ) -> None:
        self._exam, self._removers = exam, removers
        self._stuck: dict[str, list[tuple[Kind, Meta]]] = defaultdict(list)
        for kind, meta in sorted(stuck, key=lambda each: (each[0].id, each[1].name)):
            self._stuck[meta.namespace].append((kind, meta))
        self._outside: asyncio.Task[list[Finding]] | None = None

    async def cause(self, kind: Kind, meta: Meta) -> Cause | None:
        """None if it has gone meanwhile."""
        exam, body = self._exam, None
        try:
            found = await exam.reader.get(kind, "", meta.name, full=True)
            if found is None:
                return None
            body = found.body
        except ClusterError as error:
            exam.could_not("get Namespaces", error, kind.id)
        if body and _OWN_FINALIZER not in (foreign := dig(body, "spec", "finalizers") or []):
            if foreign and not meta.finalizers:
                return self._emptied(kind, meta, foreign)
            return await objects.cause(exam, kind, meta, self._removers)  # held like any object
        conditions = [c for c in dig(body, "status", "conditions") or () if c["status"] == "True"]
        sentences = [
            "kube-controller-manager removes the finalizer kubernetes once it is empty; "
            "forcing that would leave its contents in etcd.",
            *(f"{str(c.get('message', c['type'])).rstrip('.')[:300]}." for c in conditions),
        ]
        advice, fix = await self._way_out(kind, meta, conditions)
        return Cause("namespace-not-empty", " ".join([*sentences, advice]), fix)

    async def _way_out(self, kind: Kind, meta: Meta, conditions: list[Body]) -> tuple[str, Fix]:
        shell = self._exam.shell
        failures = {c["type"]: str(c.get("message")) for c in conditions}
        causes = [*await self._failures(failures), *await self._contents(meta.name)]
        if writing := [(advice, fix) for advice, fix in causes if fix.effect in _WRITES]:
            last = f"{fixes.named(kind, meta)}, with all that is left in it"
            fix = fixes.in_turn([fix for _, fix in writing])
            advice = " ".join(advice for advice, _ in writing)
            advice += " Once nothing else holds it, the Namespace is deleted."
            return advice, Fix(fix.command, "delete", (*fix.deletes, last))
        if causes:
            return causes[0]
        if failures.keys() & {_DISCOVERY, _CONTENT}:
            if self._exam.options.namespace:
                advice = "The cause is outside it, and the command examines the whole cluster."
                return advice, fixes.look(shell.gcd("doctor"))
            advice = "Put right what that error names. The command lists what can cause one."
            suspects = "apiservices,validatingwebhookconfigurations,mutatingwebhookconfigurations"
            return advice, fixes.look(shell.kubectl("get", suspects))
        advice = (
            "Nothing that could be read in it is stuck, so see that kube-controller-manager runs: "
            "the command shows who holds its Lease."
        )
        return advice, fixes.look(shell.kubectl("get", "leases", "--namespace=kube-system"))

    async def _failures(self, failures: dict[str, str]) -> list[tuple[str, Fix]]:
        """The findings of other checks that explain the namespace controller's errors."""
        if not failures.keys() & {_DISCOVERY, _CONTENT}:
            return []
        self._outside = self._outside or asyncio.create_task(self._examine_outside())
        error = failures.get(_CONTENT, "")
        return [
            (f"{each.subject} holds it: {each.message}", Fix(each.fix, each.effect, each.deletes))
            for each in await self._outside
            if each.effect
            and (_DISCOVERY in failures if each.kind == "APIService" else _is_named(each, error))
        ]

    async def _examine_outside(self) -> list[Finding]:
        exam = replace(self._exam, results=Report())
        await api_service.run(exam)
        if not exam.options.namespace:  # these two need the scan of the whole cluster
            await conversion.run(exam)
            await admission.run(exam)
        # An `info` is a rule that works as it was written, and must not be undone in passing.
        return [each for each in exam.results.findings if each.severity != "info"]

    async def _contents(self, namespace: str) -> list[tuple[str, Fix]]:
        exam, stuck = self._exam, self._stuck[namespace]
        held = [(kind, meta) for kind, meta in stuck if objects.removable(meta)]
        causes = [self._release(held)] if held else []
        # First those with no finalizer: a Pod holds its claims, and never the reverse.
        others = [each for each in stuck if not objects.removable(each[1])]
        for kind, meta in sorted(others, key=lambda e: bool(e[1].finalizers))[:MOST_RELEASED]:
            found = await objects.cause(exam, kind, meta, self._removers)
            causes.append((f"It waits for {fixes.named(kind, meta)}. {found.message}", found.fix))
        return causes

    def _release(self, held: list[tuple[Kind, Meta]]) -> tuple[str, Fix]:
        chosen, left = held[:MOST_RELEASED], len(held) - MOST_RELEASED
        names = sorted({name for _, meta in chosen for name in objects.removable(meta)})
        advice = (
            f"It waits for {some([fixes.named(*each) for each in held])}. Get the controllers of "
            f"{', '.join(names)} running. Only if they are gone for good, use the fix: it saves "
            f"{plural(len(chosen), 'object')} to files and removes those finalizers, whose "
            "clean-up then never happens."
        )
        advice += f" Run the doctor again for the other {left:,}." * (left > 0)
        releases = [objects.release(self._exam, k, m, objects.removable(m)) for k, m in chosen]
        return advice, fixes.in_turn(releases)

    def _emptied(self, kind: Kind, meta: Meta, finalizers: list[str]) -> Cause:
        """Only the finalize subresource can change spec.finalizers."""
        shell = self._exam.shell
        version = {"name": meta.name, "uid": meta.uid, "resourceVersion": meta.resource_version}
        body = {"apiVersion": "v1", "kind": kind.name, "metadata": version, "spec": {}}
        path = f"{object_path(kind, '', meta.name)}/finalize"
        request = shell.kubectl("replace", "--raw", path, "-f", "-")
        command = f"{join('echo', json.dumps(body))} | {request} > /dev/null"
        message = (
            f"Kubernetes has emptied it, and it waits for {', '.join(finalizers)} in its "
            "spec.finalizers. Get that controller running. Only if it is gone for good, use the "
            "fix: it saves the Namespace to a file and clears that list, which deletes it."
        )
        deletes = (fixes.named(kind, meta),)
        fix = Fix(shell.after_backup(kind, meta, command), "delete", deletes)
        return Cause("finalizer", message, fix)


def _is_named(finding: Finding, error: str) -> bool:
    """Whether the API server's error is about this CRD, policy binding or webhook."""
    if finding.kind == "CustomResourceDefinition":
        return f"conversion webhook for {finding.name.partition('.')[2]}/" in error
    if finding.kind == "ValidatingAdmissionPolicyBinding":
        return f"binding '{finding.name}'" in error
    return any(
        f"webhook {name}{end}" in finding.message
        for name in _WEBHOOK.findall(error)
        for end in " ,"
    )
