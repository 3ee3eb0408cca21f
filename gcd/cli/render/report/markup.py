"""Building HTML in which text stays text: only what `tag` made goes in unescaped."""

from html import escape

from gcd.core.model.text import printable


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An attribute's `_` is written as `-`, and one at its end is dropped, as in `class_`."""
    spelled = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(c if isinstance(c, Markup) else escape(printable(c, 4000)) for c in children)
    return Markup(f"<{name}{spelled}>{inner}</{name}>")
