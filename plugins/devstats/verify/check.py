"""One stream's differences, judged: which are faults, and which records would mend them."""

import time
from array import array
from collections import Counter, defaultdict
from functools import cache

import polars as pl

from devstats.contracts import offsets
from devstats.loader import pairing
from devstats.loader.binding import Binding
from devstats.loader.pairing import (
    COLUMNS,
    CONFLICT,
    KIND,
    LOGGED,
    OFFSET,
    PARTITION,
    STORED,
    TOPIC,
)
from devstats.loader.positions import positions
from devstats.runs.compare import Comparison, is_whole
from devstats.runs.confirmation import has_too_many
from devstats.runs.plan import freeze
from devstats.verify.later import LaterRecords
from devstats.verify.verdict import FAULTS, MAX_EXAMPLES, NO_FAULTS, Example, Verdict

DOUBTFUL = "has a Version that the log lacks, but the log has dropped records: it may be right"


class Check:
    def __init__(self, binding: Binding, list_all: bool = False) -> None:
        self.to_rewrite: defaultdict[int, defaultdict[int, array[int]]] = defaultdict(
            lambda: defaultdict(lambda: array("q"))
        )
        """Offsets, by the topic's place in the binding and then by partition."""
        self._binding, self._stream, self._list_all = binding, binding.stream, list_all
        self._ranges = freeze(binding)
        self._counts = Counter[str]()
        self._examples: list[Example] = []
        self._warnings: list[str] = []
        # A repair only inserts. That cannot lower a Version, and must not replace a fact.
        self._repairable = (
            ["missing"] if self._stream.kind.is_history else ["missing", "stale", "damaged"]
        )

    def run(self) -> Verdict:
        later = LaterRecords(self._binding, self._ranges)
        with Comparison(self._binding, self._ranges) as compared:
            is_live = self._wait_for_live_group()
            is_log_whole = cache(lambda: is_whole(self._binding, self._ranges, compared.read))
            # A later resend explains a row's content only if someone was there to write it.
            may_be_later = pl.col(KIND).is_in(
                ["ahead", "unlogged", *(["damaged"] if is_live else [])]
            )
            for pairs in compared.pairs():
                self._note(pairs.filter(CONFLICT).with_columns(pl.lit("conflict").alias(KIND)))
                unequal = pairs.filter(pl.col(KIND) != "equal")
                self._counts["equal"] += len(pairs) - len(unequal)
                if len(unequal.filter(may_be_later)):
                    unequal = self._judged(
                        unequal, may_be_later & later.explain(unequal), is_log_whole()
                    )
                self._note(unequal)
        rejected = compared.rejects.total() + compared.refused
        repairable = sum(self._counts[kind] for kind in self._repairable)
        needs_rebuild = sum(self._counts[kind] for kind in FAULTS) > repairable
        rebuild = f"devstats rebuild {self._stream.name}"
        if self._stream.kind.is_history and self._counts["invented"]:
            rebuild += " --drop-unlogged"
        return Verdict(
            stream=self._stream.name,
            read=compared.read,
            rejected=rejected,
            counts={kind: self._counts[kind] for kind in FAULTS + NO_FAULTS},
            examples=self._examples,
            unread=compared.unread,
            warnings=self._warnings,
            too_many_rejected=has_too_many(self._binding, self._ranges, rejected, compared.read),
            repairable=repairable,
            rebuild_command=rebuild if needs_rebuild else None,
        )

    def _wait_for_live_group(self) -> bool:
        """Whether there is one."""
        servers, group = self._binding.servers, self._binding.live_group
        deadline = time.monotonic() + servers.settings.verify_wait_seconds
        while servers.kafka.has_members(group):
            lag = sum(
                offsets.lag(positions(self._binding, part.topic).live, part.checkpoint)
                for part in self._ranges
            )
            if lag and time.monotonic() < deadline:
                servers.budget.sleep(0.2)
                continue
            if lag:
                self._warnings.append(f"group {group} is {lag} short of the frozen end")
            return True
        return False

    def _judged(
        self, unequal: pl.DataFrame, came_later: pl.Expr, is_log_whole: bool
    ) -> pl.DataFrame:
        """Decides what each row that is ahead of the log, or absent from it, means."""
        is_invented = pairing.is_invented(self._stream, is_log_whole)
        doubtful = unequal.filter((pl.col(KIND) == "ahead") & ~came_later & ~is_invented)
        ids = doubtful[self._stream.id_column.name].head(max(0, MAX_EXAMPLES - len(self._warnings)))
        self._warnings += [f"{id_} {DOUBTFUL}" for id_ in ids]
        kind = (
            pl.when(came_later).then(pl.lit("later"))
            .when(is_invented).then(pl.lit("invented"))
            .otherwise(pl.col(KIND).replace("ahead", "unlogged"))
        )  # fmt: skip
        return unequal.with_columns(kind.alias(KIND))

    def _note(self, rows: pl.DataFrame) -> None:
        for (kind,), alike in rows.partition_by(KIND, as_dict=True).items():
            room = max(0, MAX_EXAMPLES - self._counts[kind]) if kind in FAULTS else 0
            self._counts[kind] += len(alike)
            for row in (alike if self._list_all else alike.head(room)).iter_rows(named=True):
                columns = row[COLUMNS] if kind == "damaged" else []
                id_ = row[self._stream.id_column.name]
                fact_id = row["FactId"] if self._stream.kind.is_history else None
                self._examples.append(
                    Example(kind, id_, fact_id, row[LOGGED], row[STORED], columns)
                )
            if kind in self._repairable:
                for topic, partition, offset in alike.select(TOPIC, PARTITION, OFFSET).iter_rows():
                    self.to_rewrite[topic][partition].append(offset)
