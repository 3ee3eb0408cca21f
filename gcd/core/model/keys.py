"""gcd's own labels and annotations, and the opt-outs that it honours."""

import math
from collections.abc import Mapping

from gcd.policy.moment import DAY, is_date, parse_moment

USUAL_NAMESPACE = "gcd-system"

OWNER_KIND = "gcd/owner-kind"
OWNER_NAME = "gcd/owner-name"
OWNER_NAMESPACE = "gcd/owner-namespace"
OWNER_UID = "gcd/owner-uid"
SEE_ANNOTATION = "see-annotation"  # in place of a kind that is too long for its label
KEEP = "gcd/keep"
UNTIL_OWNER = "until-owner"
KEEP_UNTIL = "gcd/keep-until"
NOTIFY = "gcd/notify"
ORPHANED_SINCE = "gcd/orphaned-since"
ORPHANED_PROOF = "gcd/orphaned-proof"
WAS_SERVING = "gcd/was-serving"
QUEUE_HOLD = "gcd/queue-hold"
DATA_HOLD = "gcd/data-hold"
UNUSED_SINCE = "gcd/unused-since"
UNUSED_PROOF = "gcd/unused-proof"
DUE_PROOF = "gcd/due-proof"
DELETE_AFTER = "gcd/delete-after"
WARNING_PROOF = "gcd/warning-proof"
VELERO_RESTORE = "velero.io/restore-name"
BOOTSTRAP = "kubernetes.io/bootstrapping"
ACCOUNT_NAME = "kubernetes.io/service-account.name"
OPENSHIFT_ACCOUNT = "openshift.io/internal-registry-auth-token.service-account"
SERVICE_NAME = "kubernetes.io/service-name"
# gcd's Lease, state ConfigMap and installation carry this label, with the value gcd.
APP_NAME = "app.kubernetes.io/name"

# Each tool reads its key as a label or as an annotation. Honouring both costs a leak at worst.
_OPT_OUTS = {
    "helm.sh/resource-policy": {"keep"},
    "argocd.argoproj.io/sync-options": {
        *("prune=false", "delete=false", "prune=confirm", "delete=confirm")
    },
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kustomize.toolkit.fluxcd.io/reconcile": {"disabled"},
    "kustomize.toolkit.fluxcd.io/ssa": {"ignore"},
    "resources.gardener.cloud/keep-object": {"true", "t", "1"},
    "kor/used": {"true"},
    "aws.cluster.x-k8s.io/external-resource-gc": {"false"},
}
OPT_OUT_KEYS = frozenset({KEEP, *_OPT_OUTS})


def opt_out(labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    """The key that keeps an object, UNTIL_OWNER for that annotation alone, or nothing."""
    for carrier in (labels, annotations):
        for key, values in _OPT_OUTS.items():
            words = carrier.get(key, "").lower().replace(" ", "").strip().split(",")
            if not values.isdisjoint(words):
                return key
    # Whoever writes `yes` or `True` means to keep it.
    if labels.get(KEEP, "false").strip().lower() != "false":
        return KEEP
    value = annotations.get(KEEP, "false").strip().lower()
    if value == "false":
        return ""
    return UNTIL_OWNER if value == UNTIL_OWNER else KEEP


def kept_until(*carriers: Mapping[str, str]) -> float:
    """When `gcd/keep-until` ends: 0 without one, and never if it can't be read."""
    latest = 0.0
    for text in (carrier[KEEP_UNTIL] for carrier in carriers if KEEP_UNTIL in carrier):
        try:
            # A date includes its day.
            latest = max(latest, math.ceil(parse_moment(text)) + DAY * is_date(text))
        except ValueError:
            return math.inf
    return latest


def opt_out_at(now: float, labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    """As `opt_out`, with the one that ends by itself."""
    key = opt_out(labels, annotations)
    running = key in ("", UNTIL_OWNER) and now < kept_until(labels, annotations)
    return KEEP_UNTIL if running else key
