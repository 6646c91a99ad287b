"""Finds places by words from their names, and flats by their number."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from devstats.clickhouse import price_queries
from devstats.clickhouse.database import Database
from devstats.clickhouse.price_queries import Place

SEARCHED_LEVELS = ("Developer", "Project", "Building")
# Words that say that the next one is a flat's number.
FLAT_WORDS = {"кв", "квартира", "№", "#", "flat", "apt"}
MAX_MATCHES = 50
MAX_PARENTS = 2000
WORD = re.compile(r"[№#]|[^\W_]+(?:(?<=\d)[-/.]\d+)*")


@dataclass(frozen=True)
class Match:
    dimension: str
    id: str
    names: list[str]
    """From the developer's down to its own."""


class Catalogue:
    """The developers, projects and buildings. There are few enough to match them here."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._places = {
            place.id: place for place in price_queries.places(database, SEARCHED_LEVELS)
        }
        self._words = {id_: words(place.name or "") for id_, place in self._places.items()}

    def lineage(self, place: Place) -> list[Place]:
        """The place's known parents, from its developer down, and then itself."""
        found = [place]
        while len(found) <= len(SEARCHED_LEVELS) and (
            parent := self._places.get(found[0].parent_id)
        ):
            found.insert(0, parent)
        return found

    def children(self, parent_id: str | None, dimension: str) -> list[Place]:
        found = [
            p for p in self._places.values() if (p.parent_id, p.dimension) == (parent_id, dimension)
        ]
        return sorted(found, key=lambda place: natural_order(place.name))

    def search(self, text: str) -> list[Match]:
        """Unless a word marks a number as a flat's, a name that has the words comes first."""
        wanted = words(text)
        marker = next((at for at, word in enumerate(wanted[:-1]) if word in FLAT_WORDS), None)
        found = []
        if marker is not None:
            found = self._flats(wanted[marker + 1], wanted[:marker] + wanted[marker + 2 :])
        if not found and wanted:
            found = self._named(wanted)
        for at in reversed(range(len(wanted)) if marker is None else ()):
            if not found and any(map(str.isdigit, wanted[at])):
                found = self._flats(wanted[at], wanted[:at] + wanted[at + 1 :])
        matches = [
            Match(p.dimension, str(p.id), [one.name or "-" for one in self.lineage(p)])
            for p in found
        ]
        return sorted(matches, key=lambda match: [natural_order(name) for name in match.names])

    def _named(self, wanted: list[str]) -> list[Place]:
        """The places whose own and parents' names have all the words.

        A match hides its descendants.
        """
        matching = {
            place.id: place
            for place in self._places.values()
            if _has_all(
                [word for one in self.lineage(place) for word in self._words[one.id]], wanted
            )
        }
        return [place for place in matching.values() if place.parent_id not in matching]

    def _flats(self, number: str, rest: list[str]) -> list[Place]:
        within = self._named(rest)[:MAX_PARENTS] if rest else []
        if rest and not within:
            return []
        return price_queries.numbered(self._database, number, within, MAX_MATCHES + 1)


def words(text: str) -> list[str]:
    """Without case, quotes and other punctuation, and with ё as е."""
    return WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("ё", "е"))


def natural_order(name: str | None) -> list[tuple[int, str]]:
    """So that 2 comes before 10."""
    parts = re.findall(r"[0-9]{1,18}|[^0-9]+", (name or "").casefold())
    return [(int(part), "") if part[0] in "0123456789" else (-1, part) for part in parts]


def _has_all(available: list[str], wanted: Sequence[str]) -> bool:
    """Each wanted word takes one word for itself: a number in full, any other by its beginning."""
    for word in sorted(wanted, key=len, reverse=True):
        is_number = word[0].isdigit()
        taken = next(
            (one for one in available if one == word or (not is_number and one.startswith(word))),
            None,
        )
        if taken is None:
            return False
        available.remove(taken)
    return True
