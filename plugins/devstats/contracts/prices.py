"""The price-changed event, version 1, with its currency snapshot laid flat."""

from typing_extensions import TypedDict

from devstats.contracts.fields import Area, Guid, Lenient, Long, Omissible, Price, Short, Text, Time

KNOWN_SOURCES = frozenset({"DeveloperApi", "TalentSync", "Crm", "ExpirationJob"})

# Where a column's value is on the wire, if not under the column's own name.
WIRE_NAMES = {
    "CurrencyIsoCode": ["CurrencySnapshot.IsoCode"],
    "CurrencyName": ["CurrencySnapshot.Name"],
    "CurrencySign": ["CurrencySnapshot.Sign"],
}


class PriceChanged(TypedDict):
    PropertyObjectId: Guid
    TenantId: Guid
    ProjectId: Guid
    OldPrice: Omissible[Price]
    NewPrice: Price
    CurrencyId: Short
    CurrencyIsoCode: Text
    CurrencyName: Lenient[Text]
    CurrencySign: Lenient[Text]
    PricePerMeter: Price
    ChangedAt: Time
    Source: Text
    Version: Long

    DeveloperId: Lenient[Guid]
    BuildingId: Lenient[Guid]
    LayoutGroupId: Lenient[Guid]
    LayoutId: Lenient[Guid]
    AreaTotal: Lenient[Area]
    OldPricePerMeter: Omissible[Price]
