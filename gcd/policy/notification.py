"""The `notify` section: where gcd sends its messages."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gcd.policy.fields import DnsLabel, Section


class Notification(Section):
    name: DnsLabel | None = None
    """With a name, it gets only what concerns the namespaces annotated gcd/notify: NAME."""
    format: Literal["webhook", "slack", "apprise"] = "webhook"
    url: str | None = Field(None, pattern=r"^https?://")
    url_file: str | None = None
    """A file that holds the URL, which is often a secret."""

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give exactly one of url and urlFile")
        return self
