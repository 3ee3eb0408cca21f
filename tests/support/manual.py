"""The manual's own examples, for tests that run them."""

import re

from tests.support.deploying import ROOT

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, language, heading=""):
    """A page's fenced blocks, or only those under one heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [body for name, body in FENCE.findall(text) if name == language]


def commands(page, heading=""):
    return [line for block in blocks(page, "sh", heading) for line in block.splitlines()]
