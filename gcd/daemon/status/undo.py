"""The command that undoes one record of the journal."""

import math

from gcd.core.model.objects import format_time
from gcd.inspect.shell import Shell, spelled
from gcd.journal.results import is_restorable
from gcd.ports.journal import Record


def restore_command(shell: Shell, record: Record) -> str | None:
    """None if nothing was deleted, or too little was kept to bring it back."""
    if not is_restorable(record):
        return None
    # A name may be deleted again later, and `restore` takes the newest deletion that it finds.
    until = format_time(math.ceil(record.time))
    return shell.gcd("restore", spelled(record.subject), f"--until={until}")
