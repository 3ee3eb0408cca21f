"""`gcd answer`: what `history` and `restore` run inside gcd's Pod. Help doesn't list it."""

import sys

import msgspec

from gcd import __version__
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.options import ConfigPath
from gcd.cli.session import run_async


def answer(query: str, config: ConfigPath = None) -> None:
    """Answer one query of the journal, in JSON. For a restore, that holds Secrets' data."""
    from gcd.cli.journals.journal_source import ask_here, read_config
    from gcd.journal.queries import Query

    try:
        asked = msgspec.json.decode(query, type=Query)
    except (msgspec.MsgspecError, ValueError) as error:
        raise CommandError(f"gcd {__version__} can't read the query: {error}", BAD_USAGE) from None
    found = run_async(ask_here(read_config(config).journal, asked))
    sys.stdout.buffer.write(msgspec.json.encode(found))
