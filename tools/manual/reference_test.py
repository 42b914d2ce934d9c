"""The generated pages are up to date, and leave out no flag."""

import re
from pathlib import Path

import pytest
import reference

GAUNTLET = Path("tools/cli/gauntlet")
PAGES = reference.pages(GAUNTLET)


@pytest.mark.parametrize("path", PAGES, ids=str)
def test_the_page_is_up_to_date(path: Path) -> None:
    assert path.read_text() == PAGES[path], "run tools/manual/generate"


def test_every_flag_has_a_row() -> None:
    sections = PAGES[Path("docs/commands.md")].split("\n## ")[1:]
    assert len(sections) > 20
    for section in sections:
        text = reference.help_of(GAUNTLET, section.split()[0])
        assert re.findall(r"(?m)^\| `(--[\w-]+)", section) == re.findall(
            r"(?m)^ {10}(--[\w-]+)", text
        )


def test_a_key_needs_a_description() -> None:
    with pytest.raises(ValueError, match="'new' has no description"):
        reference.keys_page({"properties": {"new": {"type": "string"}}})
