"""Writing text from the cluster so that no chat service makes a mention, a link or markup of it."""

import html
import re
import shlex

from gcd.core.model.text import printable
from gcd.telemetry.notices import Command

_LOOKALIKES: dict[int, str] = str.maketrans(
    {
        "@": "(at)",
        "\N{FULLWIDTH COMMERCIAL AT}": "(at)",
        "#": "\N{MUSIC SHARP SIGN}",
        "~": "\N{TILDE OPERATOR}",  # Mattermost's link to a channel
        "*": "\N{ASTERISK OPERATOR}",
        "`": "'",
        "|": "\N{BROKEN BAR}",
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "&": "\N{FULLWIDTH AMPERSAND}",  # an entity could spell any of the others
    }
)
# The dots of a host name, with those that IDNA reads as dots, and the colon of a URL's scheme.
_LINKING = re.compile(r"[.\u3002\uff0e\uff61](?=\S)|(?<=[^\d\s]):(?=\S)|:(?=[^\d\s])")
# Slack shows these entities as the characters themselves, and makes nothing of them.
SLACK_ENTITIES = {ord(_LOOKALIKES[ord(char)]): html.escape(char) for char in "<>&"}
_NOT_BARE = re.compile(r"[^A-Za-z0-9_/=,-]")


def inert_text(text: str) -> str:
    """One line, in which `example.com` reads `example[.]com`."""
    text = _LINKING.sub(r"[\g<0>]", printable(text)).translate(_LOOKALIKES)
    return text.replace("](", "] (")


def inert_command(command: Command) -> str:
    """A shell reads it as the same words, and `example'.'com` is no link."""
    return " ".join(_NOT_BARE.sub(_quoted, word) for word in command)


def plain_command(command: Command) -> str:
    """For where nothing makes links, such as an Event."""
    return shlex.join(command) if all(map(str.isprintable, command)) else inert_command(command)


def _quoted(match: re.Match[str]) -> str:
    if match[0] in ".:":
        return f"'{match[0]}'"
    return "$'" + "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="replace")) + "'"
