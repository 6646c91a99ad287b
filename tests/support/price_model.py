"""What the price views must hold, in plain Python and without any of the product's code."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import pairwise

MOSCOW = timezone(timedelta(hours=3))


@dataclass(frozen=True)
class Event:
    object: int
    version: int
    message: int
    tenant: int
    old: Decimal | None
    new: Decimal
    per_meter: Decimal
    old_per_meter: Decimal | None
    currency: int
    at: datetime


@dataclass(frozen=True)
class Snapshot:
    object: int
    version: int
    tenant: int
    building: int
    price: Decimal | None
    per_meter: Decimal | None
    currency: int
    is_removed: bool


def kopecks(amount):
    return (Decimal(amount.numerator) / amount.denominator).quantize(Decimal("0.01"), ROUND_HALF_UP)


class Model:
    def __init__(self, events, snapshots):
        """`events` are in the order of their arrival."""
        self.snapshots = {snapshot.object: snapshot for snapshot in snapshots}
        firsts = {}
        for event in events:
            firsts.setdefault((event.object, event.version, event.message), event)
        self.facts = list(firsts.values())
        by_version = defaultdict(dict)
        for fact in filter(self._is_own, self.facts):
            by_version[fact.object].setdefault(fact.version, fact)
        self.points = {
            number: [found[v] for v in sorted(found)] for number, found in by_version.items()
        }
        self.objects = sorted({*self.points, *self.snapshots})

    def history(self):
        """(object, version) to the price and its growth in percent."""
        found = {}
        for number, points in self.points.items():
            base = (points[0].old, points[0].currency) if points[0].old else None
            for point in points:
                base = base or ((point.new, point.currency) if point.new else None)
                is_alike = base and base[1] == point.currency
                found[number, point.version] = (
                    point.new,
                    (Fraction(point.new) / Fraction(base[0]) - 1) * 100 if is_alike else None,
                )
        return found

    def current(self):
        found = {}
        for number in self.objects:
            event, snapshot = self.points.get(number, [None])[-1], self.snapshots.get(number)
            if snapshot and snapshot.is_removed:
                continue
            if (
                snapshot
                and snapshot.price is not None
                and (not event or snapshot.version > event.version)
            ):
                repeats = event and event.new == snapshot.price and snapshot.per_meter is None
                found[number] = (
                    snapshot.price,
                    event.per_meter if repeats else snapshot.per_meter,
                    snapshot.currency,
                )
            elif event:
                found[number] = event.new, event.per_meter, event.currency
        return found

    def as_of(self, has_passed):
        """Each object's price, price per m² and currency, given which events have happened."""
        found = {}
        for number in self.objects:
            points, snapshot = self.points.get(number), self.snapshots.get(number)
            if passed := [point for point in points or () if has_passed(point.at)]:
                found[number] = passed[-1].new, passed[-1].per_meter, passed[-1].currency
            elif points and (first := points[0]).old is not None:
                scaled = (
                    kopecks(Fraction(first.per_meter * first.old) / Fraction(first.new))
                    if first.new
                    else None
                )
                found[number] = (
                    first.old,
                    scaled if first.old_per_meter is None else first.old_per_meter,
                    first.currency,
                )
            elif not points and snapshot.price is not None:
                found[number] = snapshot.price, snapshot.per_meter, snapshot.currency
        return found

    def index(self, members):
        """By day: objects, lowest, highest, mean per m² and growth in percent."""

        def day_of(time):
            return time.astimezone(MOSCOW).date()

        def prices(has_passed):
            return {
                number: held for number, held in self.as_of(has_passed).items() if number in members
            }

        # An event is no change if one of a higher Version is dated on an earlier day.
        days = {
            day_of(point.at)
            for number in members
            for at, point in enumerate(self.points.get(number, ()))
            if all(day_of(later.at) >= day_of(point.at) for later in self.points[number][at:])
        }
        found, before, factor = {}, prices(lambda _: False), Fraction(1)
        was_mixed = len({held[2] for held in before.values()}) > 1
        for day in sorted(days):
            now = prices(lambda at, day=day: day_of(at) <= day)
            had_one = [number for number, held in before.items() if held[0] and now[number][0]]
            if had_one:
                factor *= Fraction(sum(now[n][0] for n in had_one)) / Fraction(
                    sum(before[n][0] for n in had_one)
                )
            is_mixed = len({held[2] for held in now.values()}) > 1
            was_mixed |= is_mixed or any(
                now[number][2] != held[2] for number, held in before.items()
            )
            amounts = [held[0] for held in now.values()]
            per_meter = [held[1] for held in now.values() if held[1] is not None]
            mean = kopecks(Fraction(sum(per_meter)) / len(per_meter)) if per_meter else None
            figures = (None, None, None) if is_mixed else (min(amounts), max(amounts), mean)
            found[day], before = (
                (len(now), *figures, None if was_mixed else (factor - 1) * 100),
                now,
            )
        return found

    def anomalies(self):
        found, contents = set(), defaultdict(set)
        for fact in self.facts:
            if self._is_own(fact):
                contents[fact.object, fact.version].add(
                    (fact.old, fact.new, fact.per_meter, fact.currency, fact.at)
                )
            else:
                found.add(("other-tenant", fact.object, fact.version))
        found |= {("conflict", *key) for key, alike in contents.items() if len(alike) > 1}
        for points in self.points.values():
            for previous, point in pairwise(points):
                if point.old not in (None, previous.new):
                    found.add(("broken-chain", point.object, point.version))
                if point.currency != previous.currency:
                    found.add(("currency-changed", point.object, point.version))
        return found

    def _is_own(self, fact):
        return (
            fact.object not in self.snapshots or self.snapshots[fact.object].tenant == fact.tenant
        )
