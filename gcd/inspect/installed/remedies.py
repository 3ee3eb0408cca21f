"""What to do about each of a daemon's troubles, with a command that suits how it was installed."""

import re
from typing import NamedTuple

from gcd.core.coverage import NOT_CHECKED, RIGHTS
from gcd.core.model.bulletin import FailingKind, FailingWrite
from gcd.inspect.installed.homes import OWN
from gcd.inspect.installed.installation import Installation
from gcd.inspect.shell import Shell, spelled

# A webhook's refusal is a 403 too. Only these words tell that RBAC's is not one.
_BY_RBAC = re.compile(r'cannot \w+ resource "[^"]+" in API group')


class Remedy(NamedTuple):
    advice: str
    command: str


class Diagnosis(NamedTuple):
    code: str
    title: str
    remedy: Remedy
    needs_person: bool = True


# By a problem's source: its code, its title, and the advice that goes with reading the log.
_PROBLEMS = {
    "journal": (
        "journal",
        "Deletions are stopped: the journal can't be written",
        "Free or grow the journal's volume, or raise journal.maxSizeMiB. For S3, check the bucket"
        " and the credentials. Deletions then go on by themselves.",
    ),
    "breaker": (
        "state",
        "Deletions are stopped: they can't be counted",
        "Check any admission webhook or quota on ConfigMaps in gcd's namespace.",
    ),
    "state": (
        "state",
        "Writes are stopped: gcd can't tell whether it is paused",
        "If a later release wrote the state ConfigMap, run that release.",
    ),
    "lease": (
        "lease",
        "The Lease can't be used",
        "See what stops gcd from taking or renewing it.",
    ),
    "config": (
        "config",
        "A changed config was refused",
        "Correct it before gcd next starts, or that start will fail.",
    ),
    "clock": ("clock", "gcd's clock and the API server's differ", "Then restart gcd."),
    "confirmation": (
        "slow",
        "Deletions are stopped: the API server is too slow",
        "Look at the API server's load, and at gcd's CPU limit.",
    ),
    "notify": ("notify", "A message was not delivered", "Check that receiver's URL."),
}


class Remedies:
    def __init__(self, found: Installation, shell: Shell) -> None:
        self._found = found
        self._shell = shell

    def stopped(self) -> Remedy:
        if self._found.helm_release:
            advice = "See why its Pod is missing or not running. Exit status 2 is a bad config:"
            return Remedy(advice, self._about_pods("describe", "replicasets,pods"))
        advice = "Start it again. Its last log says why it ended. Under systemd, on its host:"
        return Remedy(advice, self._logs())

    def state(self) -> Remedy:
        home = self._found.home
        return Remedy(
            "You need get on that ConfigMap, and a gcd as new as the daemon:",
            self._shell.kubectl(
                "auth", "can-i", "get", f"configmaps/{home.name}", f"--namespace={home.namespace}"
            ),
        )

    def rights(self, *, any_kind: bool = False) -> Remedy:
        """How to grant the missing rights: through Helm, if Helm installed gcd.

        Applying manifests over a chart's role would make the next `helm upgrade` fail.
        """
        wider = ["--any-kind"] * any_kind
        # To lose sight of a kind is to lose the mentions in it, which keep objects.
        wider += ["--keep-granted"] * bool(self._shell.config)
        if self._found.by_helm:
            release = self._found.helm_release
            values = self._shell.gcd("rbac", "-o", "values", *wider)
            namespace = f"--namespace={self._found.home.namespace}"
            upgrade = ("upgrade", release, "config/chart", namespace, "--reuse-values", "-f", "-")
            advice = "Grant them through the chart, from a checkout of gcd:"
            return Remedy(advice, f"{values} | {self._shell.helm(*upgrade)}")
        apply = self._shell.kubectl("apply", "-f", "-")
        return Remedy("Grant them:", f"{self._shell.gcd('rbac', *wider)} | {apply}")

    def of_problem(self, source: str, message: str) -> Diagnosis:
        doctor = self._shell.gcd("doctor")
        if source == NOT_CHECKED:
            remedy = Remedy("gcd goes on without them. To see why they fail:", doctor)
            denied = any(each.forbidden for each in self._failing_kinds())
            remedy = self.rights(any_kind=True) if denied else remedy
            return Diagnosis("not-checked", "Some kinds are not checked", remedy, False)
        if source.startswith(RIGHTS) or _is_by_rbac(message):
            return Diagnosis("missing-rights", "gcd lacks rights that it needs", self.rights())
        if source in _PROBLEMS:
            code, title, advice = _PROBLEMS[source]
            if "failed calling webhook" in message:
                return Diagnosis(code, title, Remedy("Mend or remove that webhook:", doctor))
            return Diagnosis(code, title, Remedy(f"{advice} gcd's log has more:", self._logs()))
        section, _, policy = source.partition("policy ")
        if policy and section:
            advice = "Check its credentials, its role and its region. gcd's log has more:"
            title = f"Policy {policy} can't use its cloud"
            return Diagnosis("cloud", title, Remedy(advice, self._logs()))
        if policy:
            advice = "Correct the spelling, install the CRD, or drop the policy. The cluster has:"
            title = f"Policy {policy} names a kind that the cluster lacks"
            return Diagnosis("policy", title, Remedy(advice, self._shell.kubectl("api-resources")))
        title = "The list of kinds" if source == "discovery" else source
        advice = "Look for a dead conversion webhook or APIService, and apply its fix:"
        return Diagnosis("failing-kind", f"{title} can't be read", Remedy(advice, doctor))

    def of_refusal(self, write: FailingWrite) -> Remedy:
        if _is_by_rbac(write.error):
            return self.rights()
        advice = (
            "gcd keeps trying. If a webhook protects the object on purpose, `gcd keep` ends that."
            " To see what else depends on it:"
        )
        return Remedy(advice, self._shell.gcd("explain", spelled(write.subject)))

    def _failing_kinds(self) -> tuple[FailingKind, ...]:
        return self._found.current.failing_kinds if self._found.current else ()

    def _logs(self) -> str:
        if self._found.helm_release:
            return self._about_pods("logs", "--tail=50")
        return "journalctl --unit=gcd --lines=50"

    def _about_pods(self, *words: str) -> str:
        selector = f"--selector={OWN},app.kubernetes.io/instance={self._found.helm_release}"
        return self._shell.kubectl(*words, f"--namespace={self._found.home.namespace}", selector)


def _is_by_rbac(error: str) -> bool:
    return _BY_RBAC.search(error) is not None
