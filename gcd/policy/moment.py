"""Points in time, as people write them in a config, a label or an annotation."""

import re
from datetime import UTC, datetime

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
# A label can't hold a colon, so the time may be written without.
_MOMENT = re.compile(
    rf"{_DATE}(?:[T ](?:[0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]+)?)?|[0-9]{{6}})"
    r"(?:Z|[-+][0-9]{2}:[0-9]{2}))?"
)
DAY = 86400.0


def parse_moment(text: object) -> float:
    """Return seconds since the epoch. A date alone is the start of that day, in UTC."""
    spelled = str(text).strip().upper()
    if not _MOMENT.fullmatch(spelled):
        raise ValueError(
            f"{text!r} is not a time; write it like 2027-02-25T09:30:00Z, with its zone, "
            "or like 2027-02-25"
        )
    try:
        moment = datetime.fromisoformat(spelled)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not in the calendar") from None


def is_date(text: str) -> bool:
    return re.fullmatch(_DATE, text.strip()) is not None
