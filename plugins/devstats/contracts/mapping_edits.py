"""Changes to a mapping file that keep its author's comments and order."""

from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from devstats.contracts.mapping import Mapping, named, parse
from devstats.contracts.names import fold


def section_name(mapping: Mapping, stream: str) -> str:
    """How the file spells the stream's [section]; the stream's own name if it has none."""
    written = (key for key in tomlkit.parse(mapping.text) if key != "time_zone")
    return next((key for key in written if named(key, mapping.streams).name == stream), stream)


def with_section_of(source: Mapping, stream: str, target: Mapping) -> Mapping:
    """`target`, with one stream declared as `source` declares it."""
    if source.named(stream) in target.streams:
        return target
    document: Any = tomlkit.parse(target.text)
    document.pop(section_name(target, stream), None)
    name, sections = section_name(source, stream), tomlkit.parse(source.text)
    if name in sections:
        document[name] = sections[name]
    merged = parse(tomlkit.dumps(document))
    is_all_of_source = (merged.streams, merged.time_zone) == (source.streams, source.time_zone)
    return source if is_all_of_source else merged


def with_setting(mapping: Mapping, stream: str, key: str, value: str) -> Mapping:
    document: Any = tomlkit.parse(mapping.text)
    document.setdefault(section_name(mapping, stream), tomlkit.table())[key] = value
    return parse(tomlkit.dumps(document))


def with_column(
    mapping: Mapping, stream: str, name: str, entry: dict[str, str] | bool, comment: str
) -> Mapping:
    """What the file already says of the column stays, unless `entry` says otherwise."""
    document: Any = tomlkit.parse(mapping.text)
    section = document.setdefault(section_name(mapping, stream), tomlkit.table(is_super_table=True))
    columns = section.setdefault("columns", tomlkit.table())
    name = next((key for key in columns if fold(key) == fold(name)), name)
    if isinstance(entry, dict):
        item: Any = tomlkit.inline_table()
        item.update({**(columns.get(name) or {}), **entry})
    elif name in columns:
        return mapping
    else:
        item = tomlkit.item(entry)
    # TOML has no comments inside an inline table.
    columns[name] = item if isinstance(columns, InlineTable) else item.comment(comment)
    return parse(tomlkit.dumps(document))
