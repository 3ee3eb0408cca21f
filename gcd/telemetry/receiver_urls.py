"""Finding and checking a receiver's URL. It is a secret, so no error holds it."""

from collections.abc import Sequence
from pathlib import Path

from gcd.policy.errors import ConfigError
from gcd.policy.notification import Notification, url_fault
from gcd.telemetry import apprise_service
from gcd.telemetry.errors import NotifyError

LONGEST_URL = 8192


class _UnreadableError(NotifyError):
    pass


def check_receivers(receivers: Sequence[Notification], *, files_needed: bool) -> None:
    """Find a bad receiver now, rather than when there is something to say. It sends nothing.

    Without `files_needed` a urlFile may be missing, as it is where a config is only checked.
    """
    for number, receiver in enumerate(receivers):
        try:
            if receiver.format == "apprise":
                apprise_service.require_library()
                apprise_service.Service(url_of(receiver))
            elif files_needed:
                url_of(receiver)
        except NotifyError as error:
            if files_needed or not isinstance(error, _UnreadableError):
                raise ConfigError(f"notify[{number}]: {error}") from None


def url_of(receiver: Notification) -> str:
    """A file is read for each message, so that a rotated URL needs no reload."""
    if receiver.url_file is None:
        return receiver.url or ""
    try:
        with Path(receiver.url_file).open(errors="replace") as file:
            url = file.read(LONGEST_URL).strip()
    except OSError as error:
        # The path is left out, in case the URL itself was put there.
        raise _UnreadableError(f"can't read its urlFile: {error.strerror}") from None
    if wanted := url_fault(url, receiver.format):
        raise NotifyError(f"its urlFile must hold {wanted}")
    return url
