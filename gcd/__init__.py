"""A garbage-collection daemon for Kubernetes. Operators link objects to owners with `adopt`."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["__version__", "adopt"]

if TYPE_CHECKING:
    from gcd.repair.adoption import adopt
else:

    def __getattr__(name: str) -> object:
        """Import `adopt` at its first use, as every command imports this module."""
        if name != "adopt":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from gcd.repair.adoption import adopt

        return adopt
