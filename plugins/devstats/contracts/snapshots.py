"""The six snapshots. A class's name gives its topic, table and groups; its fields, the columns."""

from typing_extensions import TypedDict

from devstats.contracts.fields import Area, Guid, Lenient, Long, Money, Short, Text, Time


class Snapshot(TypedDict):
    Id: Guid
    Version: Long
    UpsertedAt: Lenient[Time]


class Developer(Snapshot):
    Name: Lenient[Text]


class Project(Snapshot):
    DeveloperId: Lenient[Guid]
    Name: Lenient[Text]
    CurrencyId: Lenient[Short]


class Building(Snapshot):
    DeveloperId: Lenient[Guid]
    ProjectId: Lenient[Guid]
    Name: Lenient[Text]


class LayoutGroup(Snapshot):
    DeveloperId: Lenient[Guid]
    ProjectId: Lenient[Guid]
    Name: Lenient[Text]


class Layout(Snapshot):
    DeveloperId: Lenient[Guid]
    ProjectId: Lenient[Guid]
    LayoutGroupId: Lenient[Guid]
    Name: Lenient[Text]


class PropertyObject(Snapshot):
    DeveloperId: Lenient[Guid]
    ProjectId: Lenient[Guid]
    BuildingId: Lenient[Guid]
    LayoutGroupId: Lenient[Guid]
    LayoutId: Lenient[Guid]
    Status: Lenient[Text]
    TotalArea: Lenient[Area]
    Price: Lenient[Money]
    PricePerMeter: Lenient[Money]
    CurrencyId: Lenient[Short]


SNAPSHOTS = (Developer, Project, Building, LayoutGroup, Layout, PropertyObject)
