"""What Azure's refusals mean to gcd."""

import re
from typing import Any

from gcd.ports.cloud import Cause, CloudError

# Only these speak of the resource itself. A missing group or subscription is a 404 too.
_MISSING = ("ResourceNotFound", "NotFound")
_LINKED = re.compile(r"does not have permission to perform action(?:\(s\))? '([-\w./, ]{1,200})'")
_HINTS = {
    "ScopeLocked": "a lock protects it, and gcd never removes one",
    "ResourceGroupNotFound": "check resourceGroups and snapshotResourceGroup",
    "SubscriptionNotFound": "check subscription",
}


def refusal(action: str, status: int, body: Any) -> CloudError:
    """`action` is the right that the call needs. A failed operation has the status 200."""
    details = body.get("error") if isinstance(body, dict) else None
    details = details if isinstance(details, dict) else {}
    code = one_line(details.get("code") or f"HTTP {status}")
    # Azure's own text for these differs with each call, and would be logged each time.
    if status == 401:
        return CloudError(f"Azure does not accept gcd's token for {action}: {code}", "denied")
    if code == "AuthorizationFailed":
        return CloudError(f"Azure denies {action}: allow it in gcd's role", "denied")
    if code == "DenyAssignmentAuthorizationFailed":
        why = "a deny assignment, such as AKS's node resource group lockdown"
        return CloudError(f"Azure denies {action} by {why}", "denied")
    if code == "LinkedAuthorizationFailed" and (
        right := _LINKED.search(str(details.get("message")))
    ):
        # Every snapshot needs that one. A right to a key concerns only the disks that use it.
        cause: Cause = "denied" if "beginGetAccess" in right[1] else "rejected"
        return CloudError(f"Azure denies {right[1]}, which {action} needs as well", cause)
    if status == 429 or code == "TooManyRequests":
        return throttled(action)
    parts = (f"{action} failed", code, _HINTS.get(code), one_line(details.get("message") or ""))
    message = ": ".join(filter(None, parts))
    if status >= 500 or status == 408:
        return CloudError(message, "unanswered")
    return CloudError(message, "missing" if status == 404 and code in _MISSING else "rejected")


def throttled(action: str) -> CloudError:
    return CloudError(f"Azure throttles {action}", "throttled")


def not_azures(action: str) -> CloudError:
    return CloudError(f"{action} got an answer that is not Azure's", "unanswered")


def one_line(text: object) -> str:
    """Also without the addresses of Python's objects, which differ each time."""
    return " ".join(re.sub(" at 0x[0-9a-f]+", "", str(text)).split())[:400]
