"""A believable, seeded catalogue. Each item is a function of its number, so none is stored."""

import hashlib
import math
import random
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import cache
from typing import Any

type Event = dict[str, Any]

MOSCOW = timezone(timedelta(hours=3))
SALES_START = datetime(2024, 1, 15, 9, tzinfo=MOSCOW)
RUBLE = 643
RUBLE_SNAPSHOT = {"IsoCode": "RUB", "Name": "Российский рубль", "Sign": "₽"}
KOPECK = Decimal("0.01")

DEVELOPERS = ("Северный квартал", "Волга-Строй", "Уральский дом", "Невские высоты", "Ёлки-Сити")
PROJECTS = ("Берёзовая роща", "Речной", "Солнечный берег", "Сосновый бор", "Маяк", "Тихая гавань")
ROOMS = ("Студия", "1-комнатная", "2-комнатная", "3-комнатная", "4-комнатная")
STATUSES = ("Available", "Available", "Available", "Reserved", "Booked")

PROJECTS_PER_DEVELOPER = 4
BUILDINGS_PER_PROJECT = 5
LAYOUTS_PER_GROUP = 4
OBJECTS_PER_BUILDING = 200
SOLD_ONE_IN = 7
LATE_START_DAYS = 300
OBJECTS_PER_PROJECT = OBJECTS_PER_BUILDING * BUILDINGS_PER_PROJECT


@dataclass(frozen=True)
class Catalogue:
    objects: int
    seed: int = 1

    def size(self, dimension: str) -> int:
        """Zero for a dimension that the sample does not know."""
        projects = math.ceil(self.objects / OBJECTS_PER_PROJECT)
        return {
            "Developer": math.ceil(projects / PROJECTS_PER_DEVELOPER),
            "Project": projects,
            "Building": math.ceil(self.objects / OBJECTS_PER_BUILDING),
            "LayoutGroup": projects * len(ROOMS),
            "Layout": projects * len(ROOMS) * LAYOUTS_PER_GROUP,
            "PropertyObject": self.objects,
        }.get(dimension, 0)

    def id(self, dimension: str, number: int) -> str:
        make = _guid if dimension == "PropertyObject" else _parent_guid
        return make(f"{self.seed} {dimension} {number}")

    @staticmethod
    def price(number: int, version: int) -> Decimal:
        per_meter = 140_000 + number // OBJECTS_PER_PROJECT * 7919 % 160_000 + number * 53 % 9000
        # Rising, with dips; a step is never zero, as an unchanged price is never published.
        steps = (version - 1) * 2500 + (number + version * version) % 5 * 900
        return (_area(number) * (per_meter + steps)).quantize(KOPECK)

    def snapshot(self, dimension: str, number: int, version: int) -> Event:
        fields = self._object(number, version) if dimension == "PropertyObject" else None
        return {
            "Id": self.id(dimension, number),
            "Version": version,
            **(fields or self._parent(dimension, number)),
            "UpsertedAt": _time(number, version),
        }

    @staticmethod
    def is_sold(number: int) -> bool:
        return number % SOLD_ONE_IN == SOLD_ONE_IN - 1

    def sale(self, number: int, last_version: int) -> Event:
        sold = {
            "Version": last_version + 1,
            "Status": "Sold",
            "UpsertedAt": _time(number, last_version + 1),
        }
        return self.snapshot("PropertyObject", number, last_version) | sold

    def price_event(self, number: int, version: int) -> tuple[str, Event]:
        """The message id and the event. Version 1 is the first price; each later one differs."""
        flat = self._object(number, version)
        # Only the developer may change the price of a reserved or booked object.
        is_sync = flat["Status"] == "Available" and (number + version) % 2
        return _guid(f"{self.seed} price {number} {version}"), {
            "PropertyObjectId": self.id("PropertyObject", number),
            "TenantId": flat["TenantId"],
            "ProjectId": flat["ProjectId"],
            "OldPrice": self.price(number, version - 1) if version > 1 else None,
            "NewPrice": flat["Price"],
            "CurrencyId": RUBLE,
            "CurrencySnapshot": RUBLE_SNAPSHOT,
            "PricePerMeter": flat["PricePerMeter"],
            "ChangedAt": _time(number, version),
            "Source": "TalentSync" if is_sync else "DeveloperApi",
            "Version": version,
        }

    def _parent(self, dimension: str, number: int) -> Event:
        match dimension:
            case "Developer":
                return {"Name": f"ГК «{_numbered(DEVELOPERS, number)}»"}
            case "Project":
                name = f"ЖК «{_numbered(PROJECTS, number)}»"
                return {
                    "TenantId": self._owners(number)["TenantId"],
                    "Name": name,
                    "CurrencyId": RUBLE,
                }
            case "Building":
                project, building = divmod(number, BUILDINGS_PER_PROJECT)
                return self._owners(project) | {"Name": f"Корпус {building + 1}"}
            case "LayoutGroup":
                project, rooms = divmod(number, len(ROOMS))
                return self._owners(project) | {"Name": ROOMS[rooms]}
            case _:
                group, variant = divmod(number, LAYOUTS_PER_GROUP)
                return self._owners(group // len(ROOMS)) | {
                    "LayoutGroupId": self.id("LayoutGroup", group),
                    "Name": f"{ROOMS[group % len(ROOMS)]}, тип {'АБВГ'[variant]}",
                }

    def _object(self, number: int, version: int) -> Event:
        project, rooms = number // OBJECTS_PER_PROJECT, number % len(ROOMS)
        group = project * len(ROOMS) + rooms
        area, price = _area(number), self.price(number, version)
        return self._owners(project) | {
            "BuildingId": self.id("Building", number // OBJECTS_PER_BUILDING),
            "LayoutGroupId": self.id("LayoutGroup", group),
            "LayoutId": self.id("Layout", group * LAYOUTS_PER_GROUP + number % LAYOUTS_PER_GROUP),
            "Name": f"{ROOMS[rooms]}, кв. {number % OBJECTS_PER_BUILDING + 1}",
            "Number": str(number % OBJECTS_PER_BUILDING + 1),
            "Floor": number % OBJECTS_PER_BUILDING // 8 + 1,
            "Rooms": rooms,
            "Status": STATUSES[(number // 5 + version) % len(STATUSES)],
            "TotalArea": area,
            "Price": price,
            "PricePerMeter": (price / area).quantize(KOPECK),
            "CurrencyId": RUBLE,
        }

    def _owners(self, project: int) -> Event:
        return {
            "TenantId": self.id("Developer", project // PROJECTS_PER_DEVELOPER),
            "ProjectId": self.id("Project", project),
        }

    def history(self, dimension: str, versions: float) -> list[int]:
        """Item numbers in publishing order: each once, then at random to `versions` on average."""
        size, dice = self.size(dimension), random.Random(f"{self.seed} {dimension}")
        order = (
            [*range(size), *dice.choices(range(size), k=round(size * (versions - 1)))]
            if size
            else []
        )
        dice.shuffle(order)
        return order

    def most_changed_object(self, versions: float) -> str:
        [(number, _)] = Counter(self.history("PropertyObject", versions)).most_common(1)
        return self.id("PropertyObject", number)


def _guid(name: str) -> str:
    return str(uuid.UUID(bytes=hashlib.blake2b(name.encode(), digest_size=16).digest(), version=4))


_parent_guid = cache(_guid)


def _numbered(names: tuple[str, ...], number: int) -> str:
    lap, index = divmod(number, len(names))
    return f"{names[index]} {lap + 1}" if lap else names[index]


def _area(number: int) -> Decimal:
    return Decimal(2400 + number % len(ROOMS) * 1700 + number * 37 % 1200) / 100


def _time(number: int, version: int) -> str:
    # Later versions come ever closer together, so that none is dated in the future.
    # Each project's last building starts selling later than the others.
    is_late = number % OBJECTS_PER_PROJECT >= OBJECTS_PER_PROJECT - OBJECTS_PER_BUILDING
    start = LATE_START_DAYS * is_late + number * 31 % 40
    days = start + (900 - start) * (version - 1) / (version + 7)
    moment = SALES_START + timedelta(days=days, seconds=number * 7.654321 % 30_000)
    return moment.isoformat(timespec="microseconds").replace("+", "0+")
