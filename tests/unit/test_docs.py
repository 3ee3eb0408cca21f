"""The manual's links lead somewhere, and it names every command."""

import re

import pytest

from gcd.cli.main import COMMANDS
from gcd.core.model.reasons import Reason
from tests.support import reasons_page
from tests.support.deploying import ROOT
from tests.support.manual import FENCE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_every_command_is_listed():
    rows = re.findall(r"^\| (\[.+?) \|", prose(ROOT / "docs/commands.md"), re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(rows)))
    assert listed == {name for names in COMMANDS.values() for name in names}


def test_the_page_of_reasons_is_the_table_of_reasons():
    assert reasons_page.PAGE.read_text(encoding="utf-8") == reasons_page.page()


def test_each_remedy_names_a_real_command():
    commands = {name for names in COMMANDS.values() for name in names}
    assert {reason.command for reason in Reason} - commands == {""}


def test_the_architecture_names_real_files():
    paths = re.findall(
        r"`((?:cli|daemon|inspect|core|engine|cloud|ports|policy)/[\w/.]+)`",
        prose(ROOT / "docs/architecture.md"),
    )
    assert paths and [path for path in paths if not (ROOT / "gcd" / path).exists()] == []
