CREATE DATABASE IF NOT EXISTS $db $on_cluster;

CREATE TABLE IF NOT EXISTS $db.schema_migrations $on_cluster (
    Name String,
    AppliedAt DateTime('UTC') DEFAULT now()
) ENGINE = ${replicated}ReplacingMergeTree ORDER BY Name SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_developer $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    Name Nullable(String),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_project $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    DeveloperId Nullable(UUID),
    Name Nullable(String),
    CurrencyId Nullable(Int16),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_building $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    DeveloperId Nullable(UUID),
    ProjectId Nullable(UUID),
    Name Nullable(String),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_layout_group $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    DeveloperId Nullable(UUID),
    ProjectId Nullable(UUID),
    Name Nullable(String),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_layout $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    DeveloperId Nullable(UUID),
    ProjectId Nullable(UUID),
    LayoutGroupId Nullable(UUID),
    Name Nullable(String),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.dim_property_object $on_cluster (
    Id UUID,
    SourceVersion Int64,
    UpsertedAt DateTime64(6, 'UTC'),
    DeveloperId Nullable(UUID),
    ProjectId Nullable(UUID),
    BuildingId Nullable(UUID),
    LayoutGroupId Nullable(UUID),
    LayoutId Nullable(UUID),
    Status LowCardinality(Nullable(String)),
    TotalArea Nullable(Decimal(18, 4)),
    Price Nullable(Decimal(14, 2)),
    PricePerMeter Nullable(Decimal(14, 2)),
    CurrencyId Nullable(Int16),
    Payload String
) ENGINE = ${replicated}ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS $durable_bulk $ours;

-- Of two rows for one record, the later stands, unless the earlier was discarded.
CREATE TABLE IF NOT EXISTS $db.dead_letters $on_cluster (
    Stream LowCardinality(String),
    Topic LowCardinality(String),
    TopicId LowCardinality(String),
    Partition Int32,
    Offset Int64,
    Timestamp Int64,
    Key Nullable(String),
    Value String,
    Headers Array(Tuple(String, Nullable(String))),
    Reason String,
    RejectedAt DateTime64(3, 'UTC') DEFAULT now64(3),
    State Enum8('open' = 0, 'replayed' = 1, 'discarded' = 2) DEFAULT 'open',
    IsFinal UInt8 MATERIALIZED State = 'discarded'
) ENGINE = ${replicated}ReplacingMergeTree(IsFinal) ORDER BY (Topic, TopicId, Partition, Offset)
SETTINGS $durable, index_granularity = 1024 $ours;

-- A row for each step of each dimension of a run. The latest says where the dimension stands.
CREATE TABLE IF NOT EXISTS $db.backfill_runs $on_cluster (
    RunId String,
    CorrelationId String,
    Dimension LowCardinality(String),
    Outcome LowCardinality(String),
    StartOffsets Map(Int32, Int64),
    EndOffsets Map(Int32, Int64),
    FromLogStart Bool,
    Read UInt64,
    Written UInt64,
    Superseded UInt64,
    Rejected UInt64,
    Tombstones UInt64,
    Nulled UInt64,
    InsertErrors UInt64,
    Seconds Float64,
    Warnings Array(String),
    Error String,
    RecordedAt DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ${replicated}MergeTree ORDER BY (RunId, Dimension, RecordedAt) SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.lease_claims $on_cluster (
    Lease String,
    ClaimId String,
    Sequence UInt64,
    RunId String,
    Holder String,
    State Enum8('wanting' = 0, 'holding' = 1, 'released' = 2),
    HeldSeconds Float64,
    RenewedAt DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = ${replicated}ReplacingMergeTree(Sequence) ORDER BY (Lease, ClaimId)
TTL toDateTime(RenewedAt) + INTERVAL 1 DAY $ours;

CREATE TABLE IF NOT EXISTS $db.troubles $on_cluster (
    Kind LowCardinality(String),
    Stream LowCardinality(String),
    Error String,
    FailedAt DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = ${replicated}MergeTree ORDER BY FailedAt
TTL toDateTime(FailedAt) + INTERVAL 30 DAY $ours;
