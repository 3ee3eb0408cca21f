"""The error for a message that can't be delivered."""


class NotifyError(Exception):
    """Its text never holds a receiver's URL."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
