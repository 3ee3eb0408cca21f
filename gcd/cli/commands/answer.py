"""`gcd answer`: what `history` and `restore` run inside gcd's Pod. Help doesn't list it."""

import sys

import msgspec

from gcd import __version__
from gcd.cli.arguments.options import ConfigPath
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async


def answer(query: str, config: ConfigPath = None) -> None:
    """Answer one query of the journal, in JSON. For a restore, that holds Secrets' data."""
    from gcd.cli.journals.journal_config import read_config
    from gcd.journal import queries
    from gcd.journal.store import open_journal

    try:
        asked = msgspec.json.decode(query, type=queries.Query)
    except (msgspec.MsgspecError, ValueError) as error:
        raise CommandError(f"gcd {__version__} can't read the query: {error}", BAD_USAGE) from None

    async def ask() -> queries.Answer:
        journal = await open_journal(read_config(config).journal, read_only=True)
        try:
            return await queries.answer(journal, asked)
        finally:
            await journal.close()

    sys.stdout.buffer.write(msgspec.json.encode(run_async(ask())))
