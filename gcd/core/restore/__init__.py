"""What to create, and in which order, to bring deleted objects back."""

from gcd.core.restore.drafts import Draft, Surroundings, draft, same_content
from gcd.core.restore.order import Deleted, restore_order

__all__ = ["Deleted", "Draft", "Surroundings", "draft", "restore_order", "same_content"]
