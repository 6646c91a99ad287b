"""How a sample of records is read."""

from devstats.decoding.survey import Survey
from devstats.inspect import Inspection
from devstats.reports.blocks import Block, Table


def of_inspection(inspection: Inspection) -> list[Block]:
    blocks = [block for survey in inspection.surveys for block in _of_survey(survey)]
    blocks += [
        f"There is no topic {name}. Check DEVSTATS_TOPIC_PREFIX."
        for name in inspection.missing_topics
    ]
    if any(survey.unread or survey.rejects for survey in inspection.surveys):
        blocks.append(
            "`devstats inspect --suggest > mapping.toml` writes a mapping for these records."
        )
    return blocks


def _of_survey(survey: Survey) -> list[Block]:
    if not survey.records:
        return [f"{survey.stream}: no records.", ""]
    rejected = sum(survey.rejects.values())
    places = {"Body": survey.bodies, "Key": survey.keys, "Message id": survey.message_ids}
    feeds = [
        [feed.column, ", ".join(feed.fields) or "-", _share(feed.filled, survey.rows)]
        for feed in survey.feeds
    ]
    unread = [[f.path, f.type, _share(f.filled, survey.records), f.example] for f in survey.unread]
    return [
        f"{survey.stream}: of {survey.records:,} sampled records, {survey.rows:,} give a row, "
        f"{survey.tombstones:,} are tombstones and {rejected:,} would be rejected.",
        *(
            f"{what}: {', '.join(f'{place} ({count:,})' for place, count in found.items())}."
            for what, found in places.items()
            if found
        ),
        *(f"Would reject {count:,} x {reason}" for reason, count in survey.rejects.items()),
        "",
        Table("Columns", ["Column", "Read from", "Filled"], feeds if survey.rows else []),
        Table("Unread fields", ["Unread field", "Type", "Filled", "Example"], unread),
    ]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
