"""Turning a condition that was written in some other language into JMESPath."""

import re

_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)""")
_COMPARISON = r"(==|!=|<=|>=|<|>)"
_MAPS = r"\b(labels|annotations)"

# These span quoted text.
_WHOLE: list[tuple[str, str]] = [
    (r"^\{(\..*)\}$", r"\1"),
    (r"""\[(['"])([^'"]+)\1\]""", r'."\2"'),
    (r"([\w.]+)\s+in\s+[(\[]([^()\[\]]+)[)\]]", r"contains([\2], \1)"),
]
# These apply, in order, outside quoted text.
_UNQUOTED: list[tuple[str, str]] = [
    (r"(^|[\s(!])\$?\.(?=[A-Za-z])", r"\1"),
    (r"!==|<>", "!="),
    (r"(?<![=!<>])(=|===)(?![=~])", "=="),
    (r"(?i)\sand\s", " && "),
    (r"(?i)\sor\s", " || "),
    (r"(?i)\bnot\s+([\w.]+)", r"!(\1)"),
    (rf"{_MAPS}\.([\w.-]*[-/][-\w./]*)", r'\1."\2"'),
    (rf"{_COMPARISON}(\s*)(-?\d+(\.\d+)?|true|false|null)(?![-\w.])", r"\1\2`\3`"),
    (rf"{_COMPARISON}(\s*)(\d[-\w.]*|\w+-[-\w.]*)", r"\1\2'\3'"),
]


def repaired(text: str) -> str:
    """A guess at what was meant. The caller checks that it is JMESPath."""
    text = text.strip()
    for pattern, replacement in _WHOLE:
        text = re.sub(pattern, replacement, text)
    parts = _QUOTED.split(text)
    for pattern, each in _UNQUOTED:
        parts[::2] = [re.sub(pattern, each, part) for part in parts[::2]]
    return "".join(parts)
