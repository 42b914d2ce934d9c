"""Fails if a Markdown page links to a file or folder that does not exist.

Usage: links.py PAGE...

The manual's test follows links between pages, but it cannot see the sources.
"""

import re
import sys
from pathlib import Path


def broken_links(page: Path) -> list[str]:
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)
    return [f"{page}: there is no {name}" for name in targets if not (page.parent / name).exists()]


if __name__ == "__main__":
    errors = [error for name in sys.argv[1:] for error in broken_links(Path(name))]
    sys.exit("\n".join(errors) or 0)
