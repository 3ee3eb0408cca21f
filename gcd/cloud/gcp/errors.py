"""What Compute Engine's refusals and failed operations mean to gcd."""

import re
from collections.abc import Collection

from gcd.core.model.objects import Body, dig
from gcd.ports.cloud import Cause, CloudError

# An answer spells a reason in camel case, and an operation in capitals. These are both, folded.
_THROTTLED = {"ratelimitexceeded", "userratelimitexceeded", "resourceoperationrateexceeded"}
_PERMISSION = re.compile(r"Required '([\w.]+)' permission")
_NOT_FOUND = re.compile(r"'(projects/[^']+)' was not found")


class StaleLabelsError(CloudError):
    """Somebody else changed the labels since they were read."""


def refusal(action: str, target: str, status: int, answer: Body) -> CloudError:
    """`target` is the path of the disk or snapshot that the call is about, if any."""
    reasons = [each.get("reason", "") for each in dig(answer, "error", "errors") or ()]
    return _error(action, target, status, reasons, dig(answer, "error", "message") or "")


def failure(action: str, target: str, operation: Body) -> CloudError | None:
    status = operation.get("httpErrorStatusCode", 0)
    if "error" not in operation and status < 400:
        return None
    errors = dig(operation, "error", "errors") or ()
    text = "; ".join(each.get("message", "") for each in errors)
    return _error(action, target, status, [each.get("code", "") for each in errors], text)


def line(text: object) -> str:
    """Without objects' addresses, which would make each repeat of an error look new."""
    return " ".join(re.sub(" at 0x[0-9a-f]+", "", str(text)).split())[:300]


def _error(action: str, target: str, status: int, codes: Collection[str], text: str) -> CloudError:
    reasons = {code.replace("_", "").lower() for code in codes}
    message = f"{action} failed: {line(', '.join(codes)) or f'HTTP {status}'}: {line(text)}"
    message = message.removesuffix(": ")
    cause: Cause = "rejected"
    if status == 429 or reasons & _THROTTLED:
        cause = "throttled"
    elif status == 412 or "conditionnotmet" in reasons:
        return StaleLabelsError(message, cause)
    elif status == 401:
        return CloudError(f"Google refuses gcd's credentials for {action}", "denied")
    elif needed := _PERMISSION.search(text):
        # Google's own text differs with each disk, and would be logged each time.
        return CloudError(f"Google denies {needed[1]}: add it to gcd's role", "denied")
    elif status == 403 and "quotaexceeded" not in reasons:
        cause = "denied"
    elif status >= 500 or "internalerror" in reasons:
        cause = "unanswered"
    elif (absent := _NOT_FOUND.search(text)) and absent[1] == target:
        cause = "missing"  # a 404 for the project or the zone says nothing of the disk
    return CloudError(message, cause)
