"""A config as the cluster may hold it: the policies, with no path, address or receiver."""

from gcd.policy.loader import parse_config
from gcd.policy.schema import Config, Http, Journal

# Stands for the path of the journal's key, which only the daemon can read.
DAEMONS_KEY = "(the daemon's)"


def as_data(config: Config) -> Config:
    """Drop whatever names a file, a host or a receiver. A receiver's URL is a secret, too."""
    policies = [
        each.model_copy(update={"volumes": own.model_copy(update=_NO_ADDRESS)})
        if (own := each.volumes) and (own.endpoint or own.token_file)
        else each
        for each in config.policies
    ]
    key = {"keyFile": DAEMONS_KEY} if config.journal.key_file else {}
    journal = Journal.model_validate(key)
    bare = {"journal": journal, "notify": [], "http": Http(), "policies": policies}
    return config.model_copy(update=bare)


def publishable(config: Config) -> str:
    """JSON that `read_published` turns into the same policies."""
    return as_data(config).model_dump_json(
        by_alias=True, exclude_unset=True, exclude_none=True, warnings=False
    )


def read_published(text: str, source: str) -> Config:
    """Whoever may write a ConfigMap chose this text, so it is only data."""
    return as_data(parse_config(text, source))


_NO_ADDRESS = {"endpoint": None, "token_file": None}
