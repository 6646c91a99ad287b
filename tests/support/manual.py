"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def text(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", text(page), re.M | re.S)
    assert found
    return found
