"""`gcd version`"""

from gcd import __version__


def version() -> None:
    """Print the version of this command. `gcd status` gives the daemon's."""
    print(f"gcd {__version__}")
