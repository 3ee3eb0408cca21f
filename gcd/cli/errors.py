"""Exit statuses, and the errors that commands end with."""

FAILED = 1
BAD_USAGE = 2
FINDINGS = 3


class CommandError(Exception):
    """Ends a command with one line on standard error."""

    def __init__(self, message: str, status: int = FAILED, *, command: str = "") -> None:
        super().__init__(message)
        self.command = command  # to run next; it gets a line of its own, which is never cut
        self.status = status
