CREATE TABLE campaigns (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    -- Null for the whole fleet.
    label_selector TEXT,
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    ended_at INTEGER
) STRICT;

-- Where each cluster stood at its last scan. While a campaign runs, clusters outside its selector have a row too, so
-- that a change of labels needs no scan. When it ends, only its members' rows are kept.
CREATE TABLE campaign_clusters (
    campaign_id TEXT NOT NULL REFERENCES campaigns (id),
    cluster_id TEXT NOT NULL REFERENCES clusters (id),
    -- Both repeat a part of `status`, so that a board counts its clusters without reading it.
    stage TEXT NOT NULL,
    blockers TEXT NOT NULL,
    started_at INTEGER,
    done_at INTEGER,
    status TEXT NOT NULL,
    PRIMARY KEY (campaign_id, cluster_id)
) STRICT;

ALTER TABLE clusters ADD COLUMN running_version TEXT;
-- Null unless an upgrade is unfinished.
ALTER TABLE clusters ADD COLUMN upgrade TEXT;
