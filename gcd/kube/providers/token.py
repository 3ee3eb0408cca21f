"""What every provider gives."""

import math
from dataclasses import dataclass
from time import time

EXPIRY_MARGIN = 10.0  # as in client-go


@dataclass(frozen=True, repr=False)
class Token:
    text: str = ""
    expires: float = math.inf  # seconds since the epoch

    @property
    def usable(self) -> bool:
        return bool(self.text) and time() + EXPIRY_MARGIN < self.expires
