CREATE TABLE IF NOT EXISTS $db.mappings $on_cluster (
    Revision UInt64,
    Text String,
    Cluster String,
    AppliedAt DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ${replicated}MergeTree ORDER BY Revision SETTINGS $durable $ours;

-- The last tombstone of each Id.
CREATE TABLE IF NOT EXISTS $db.removals $on_cluster (
    Stream LowCardinality(String),
    Id UUID,
    RemovedAt DateTime64(6, 'UTC')
) ENGINE = ${replicated}ReplacingMergeTree(RemovedAt) ORDER BY (Stream, Id) SETTINGS $durable $ours;

-- Where each stream's last rebuild stands.
CREATE TABLE IF NOT EXISTS $db.rebuilds $on_cluster (
    Stream String,
    Step UInt64,
    State String
) ENGINE = ${replicated}ReplacingMergeTree(Step) ORDER BY Stream SETTINGS $durable $ours;

CREATE TABLE IF NOT EXISTS $db.acknowledgements $on_cluster (
    Finding String,
    Extent Array(Int64),
    AcknowledgedAt DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = ${replicated}ReplacingMergeTree(AcknowledgedAt) ORDER BY Finding SETTINGS $durable $ours;

-- Which objects' facts had a gap or an anomaly when the health check last looked.
CREATE TABLE IF NOT EXISTS $db.fact_reviews $on_cluster (
    TableId UUID,
    ReviewedAt DateTime('UTC'),
    WholeAt DateTime('UTC'),
    Newest Nullable(DateTime64(6, 'UTC')),
    Doubtful Array(UUID)
) ENGINE = ${replicated}ReplacingMergeTree(ReviewedAt) ORDER BY TableId $ours;

ALTER TABLE $db.backfill_runs $on_cluster
ADD COLUMN IF NOT EXISTS Job LowCardinality(String) DEFAULT 'backfill';
