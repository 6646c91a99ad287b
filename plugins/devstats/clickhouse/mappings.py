"""The table `mappings`: every mapping that was applied. The last one is in force."""

from dataclasses import dataclass

from devstats.clickhouse.database import Database, quoted
from devstats.contracts.mapping import Mapping, parse


@dataclass(frozen=True)
class Stored:
    revision: int = 0
    text: str = ""
    cluster: str = ""
    """The `--cluster` that the schema was made with, which later changes must use too."""

    @property
    def mapping(self) -> Mapping:
        return parse(self.text)


def stored(database: Database) -> Stored:
    sql = """SELECT Revision, Text, Cluster FROM $db.mappings
             ORDER BY Revision DESC, AppliedAt DESC LIMIT 1"""
    return next(iter(database.select(Stored, sql)), Stored())


def store(database: Database, mapping: Mapping, cluster: str | None = None) -> bool:
    """False if it is in force already."""
    before = stored(database)
    after = {"Text": mapping.text, "Cluster": cluster or before.cluster}
    if after == {"Text": before.text, "Cluster": before.cluster}:
        return False
    database.insert_row("mappings", {"Revision": before.revision + 1, **after})
    return True


def first_insert(database: str, text: str, cluster: str) -> str:
    """For a schema that is made by hand. In hex, the file's text cannot be taken for SQL."""
    return (
        f"INSERT INTO {quoted(database)}.mappings (Revision, Text, Cluster) "
        f"SELECT 1, unhex('{text.encode().hex()}'), '{cluster}'"
    )
