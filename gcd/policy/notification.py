"""The `notify` section: where gcd sends its messages."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from gcd.policy.fields import DnsLabel, Section


class Notification(Section):
    name: DnsLabel | None = None
    """With a name, it gets only what concerns the namespaces annotated gcd/notify: NAME."""
    format: Literal["webhook", "slack", "apprise"] = "webhook"
    """apprise reaches chat, mail and paging services, and needs the extra kube-gcd[notify]."""
    url: str | None = Field(None, repr=False)
    """An http or https URL; for apprise, one of its own."""
    url_file: str | None = None
    """A file that holds the URL, which is often a secret."""

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give exactly one of url and urlFile")
        if self.url is not None and (wanted := url_fault(self.url, self.format, alone=False)):
            raise ValueError(f"url must be {wanted}")
        return self


def url_fault(url: str, form: str, *, alone: bool = True) -> str:
    """What a URL should have been, or nothing. With `alone`, no other word may follow it."""
    scheme = r"[A-Za-z0-9][-+.\w]*" if form == "apprise" else "https?"
    if re.match(f"{scheme}://", url) and not (alone and len(url.split()) > 1):
        return ""
    return "one apprise URL, as SERVICE://…" if form == "apprise" else "one http or https URL"
