"""The loaders that run in a process of their own: `python -m benchmarks.loaders NAME WORKLOAD`.

Each prepares, then returns the work to time, so that no loader pays for its imports.
"""

import json
import os
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from functools import partial

import clickhouse_connect
import msgspec
import polars as pl
from pydantic import BaseModel, Field

from benchmarks.rig import HOME, count_records, server_cpu_seconds
from benchmarks.workloads import WORKLOADS
from devstats.backfill import backfill, backfill_prices
from devstats.contracts.streams import PRICES
from devstats.decoding.decoder import POSITION
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.binding import bind
from devstats.runs.plan import freeze
from devstats.runtime.environment import read_environment
from devstats.servers import Servers

ROWS_AN_INSERT = 1000
SYNCHRONOUS = {"async_insert": 0}


class Snapshot(BaseModel):
    Id: uuid.UUID
    SourceVersion: int = Field(alias="Version")
    UpsertedAt: datetime
    DeveloperId: uuid.UUID | None = Field(None, alias="TenantId")
    ProjectId: uuid.UUID | None = None
    BuildingId: uuid.UUID | None = None
    LayoutGroupId: uuid.UUID | None = None
    LayoutId: uuid.UUID | None = None
    Status: str | None = None
    TotalArea: Decimal | None = None
    Price: Decimal | None = None
    PricePerMeter: Decimal | None = None
    CurrencyId: int | None = None
    Number: str | None = None
    Floor: int | None = None


class Currency(BaseModel):
    IsoCode: str
    Name: str
    Sign: str


class PriceChanged(BaseModel):
    PropertyObjectId: uuid.UUID
    TenantId: uuid.UUID
    ProjectId: uuid.UUID
    OldPrice: Decimal | None = None
    NewPrice: Decimal
    CurrencyId: int
    PricePerMeter: Decimal
    ChangedAt: datetime
    Source: str
    Version: int
    CurrencySnapshot: Currency


def library(servers, _, workload):
    if workload.stream is PRICES:
        return partial(backfill_prices, servers)
    return partial(backfill, servers, [workload.stream.name])


def operator(servers, client, workload):
    """The baseline. It is told the count, so it never waits out a last, empty poll."""
    kafka = {
        "bootstrap.servers": servers.kafka.config.address,
        "group.id": uuid.uuid4().hex,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 5,
    }
    os.environ["AIRFLOW_CONN_KAFKA_DEFAULT"] = json.dumps({"conn_type": "kafka", "extra": kafka})
    from airflow.providers.apache.kafka.operators.consume import ConsumeFromTopicOperator

    def snapshot_row(message):
        return [*vars(Snapshot.model_validate_json(message.value())).values(), message.value()]

    def price_row(message):
        *values, currency = vars(PriceChanged.model_validate_json(message.value())).values()
        message_id = dict(message.headers())["MessageId"].decode()
        arrival = message.timestamp()[1] * 1000, message.offset()
        return [*values, *vars(currency).values(), message_id, message_id, *arrival]

    to_row, columns = snapshot_row, [*Snapshot.model_fields, "Payload"]
    if workload.stream is PRICES:
        currency = [f"Currency{name}" for name in Currency.model_fields]
        to_row = price_row
        columns = [*list(PriceChanged.model_fields)[:-1], *currency, "FactId", "SourceEventId"]
        columns += ["KafkaTime", "KafkaOffset"]
    context = client.create_insert_context(workload.stream.table, columns, settings=SYNCHRONOUS)
    task = ConsumeFromTopicOperator(
        task_id="load",
        topics=[servers.settings.topics(workload.stream)[0]],
        apply_function_batch=lambda batch: client.insert(
            data=[*map(to_row, batch)], context=context
        ),
        commit_cadence="end_of_batch",
        max_messages=count_records(servers, workload.stream),
        max_batch_size=ROWS_AN_INSERT,
    )
    return partial(task.execute, {})


def table_engine(servers, client, workload, rows_an_insert=ROWS_AN_INSERT):
    """Materialized views do not pull in the embedded engine, so INSERT ... SELECT drives it."""
    stream = workload.stream
    wire = {"SourceVersion": "Version", "DeveloperId": "TenantId"} if stream is not PRICES else {}
    if stream is PRICES:
        flat = [name for name in PriceChanged.model_fields if name != "CurrencySnapshot"]
        structure = ", ".join(f"{name} {stream.sql_type(stream.columns[name])}" for name in flat)
        structure += ", CurrencySnapshot Tuple(IsoCode String, Name String, Sign String)"
        values = {name: name for name in flat} | {
            **{
                f"Currency{name}": f"tupleElement(CurrencySnapshot, {name!r})"
                for name in Currency.model_fields
            },
            "SourceEventId": "_headers.value[1]",
            "FactId": "toUUID(_headers.value[1])",
            "KafkaTime": "assumeNotNull(_timestamp_ms)",
            "KafkaOffset": "_offset",
        }
        data_format, source = "JSONEachRow", "queue"
    else:
        names = list(Snapshot.model_fields)
        shape = ", ".join(
            f"{wire.get(name, name)} {stream.sql_type(stream.columns[name])}" for name in names
        )
        shape = shape.replace("DateTime64(6, 'UTC')", "String")
        values = {name: f"j.{number}" for number, name in enumerate(names, 1)} | {
            "UpsertedAt": "parseDateTime64BestEffort(j.3, 6, 'UTC')",
            "Payload": "raw",
        }
        structure, data_format = "raw String", "JSONAsString"
        source = f"(SELECT raw, JSONExtract(raw, 'Tuple({shape})') AS j FROM queue)"
    client.command(
        f"""CREATE TABLE queue ({structure}) ENGINE = Kafka SETTINGS
            kafka_broker_list = '{servers.kafka.config.address}', kafka_format = '{data_format}',
            kafka_topic_list = '{servers.settings.topics(stream)[0]}',
            kafka_group_name = '{uuid.uuid4().hex}', kafka_num_consumers = 6,
            kafka_commit_on_select = 1, kafka_poll_timeout_ms = 20,
            kafka_poll_max_batch_size = {rows_an_insert},
            kafka_max_block_size = {rows_an_insert}""",
        settings={"kafka_disable_num_consumers_limit": 1},
    )
    insert = f"INSERT INTO {stream.table} ({', '.join(values)}) SELECT {', '.join(values.values())}"
    settings = {
        "stream_like_engine_allow_direct_select": 1,
        "min_insert_block_size_rows": 0,
        "min_insert_block_size_bytes": 0,
        "max_insert_threads": 6,
        "max_threads": 6,
        "optimize_functions_to_subcolumns": 0,
    }
    total = count_records(servers, stream)

    def work():
        written = 0
        while written < total:
            written += client.command(f"{insert} FROM {source}", settings=settings).written_rows

    return work


def ceiling(servers, client, workload):
    """No Kafka and no decoding: every record as a ready-made Arrow block, four in flight."""
    stream = workload.stream
    made = HOME.path / f"{workload.name}.blocks"
    if not made.exists():
        made.write_bytes(msgspec.msgpack.encode(_arrow_blocks(servers, stream)))
    blocks = msgspec.msgpack.decode(made.read_bytes())

    def work():
        insert = partial(
            client.raw_insert,
            stream.table,
            list(stream.columns),
            settings=SYNCHRONOUS,
            fmt="ArrowStream",
        )
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(insert, blocks))

    return work


def _arrow_blocks(servers, stream):
    binding = bind(servers, stream)
    [part], blocks = freeze(binding), []
    reader = RangeReader(servers.kafka, "ceiling", part.topic, part.starts, part.checkpoint)
    for batch in batches(reader, binding.decoder(), 100 * ROWS_AN_INSERT, chooser=None):
        if batch.chunks:
            rows = pl.concat(chunk.rows for chunk in batch.chunks).drop(POSITION)
            for block in rows.iter_slices(ROWS_AN_INSERT):
                blocks.append(
                    block.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
                )
    return blocks


LOADERS = {
    "library": library,
    "operator": operator,
    "table_engine": table_engine,
    "table_engine_large": partial(table_engine, rows_an_insert=65_536),
    "ceiling": ceiling,
}


def main(loader, workload):
    settings = read_environment()
    url = settings.clickhouse_url.get_secret_value()
    client = clickhouse_connect.get_client(
        dsn=url, database=settings.database, compress=False, autogenerate_session_id=False
    )
    servers = Servers(settings.kafka_properties, url, settings)
    work = LOADERS[loader](servers, client, WORKLOADS[workload])
    before = server_cpu_seconds(), time.process_time(), time.perf_counter()
    work()
    seconds, cpu = time.perf_counter() - before[2], time.process_time() - before[1]
    print(
        json.dumps({"seconds": seconds, "cpu": cpu, "server_cpu": server_cpu_seconds() - before[0]})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
