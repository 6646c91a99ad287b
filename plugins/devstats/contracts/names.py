"""How names are compared, and what to say about one that is not known."""

import difflib
from collections.abc import Iterable
from functools import lru_cache

Path = tuple[str, ...]
"""A field's place in a record: `Cost.Amount` is `("Cost", "Amount")`."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The name without case and separators, so that `TENANT_ID` equals `tenantId`."""
    return "".join(filter(str.isalnum, name.casefold()))


def closest(given: str, known: Iterable[str], likeness: float = 0.5) -> str | None:
    by_folded = {fold(name): name for name in known}
    close = difflib.get_close_matches(fold(given), by_folded, n=1, cutoff=likeness)
    return by_folded[close[0]] if close else None


def unknown(what: str, given: str, known: Iterable[str]) -> str:
    known = list(known)
    hint = f" Did you mean {likely!r}?" if (likely := closest(given, known)) else ""
    return f"Unknown {what} {given!r}.{hint} Choose from: {', '.join(known)}."
