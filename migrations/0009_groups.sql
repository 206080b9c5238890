-- The labels that an admin set in Unstick. `labels` holds those of its Cluster API Cluster, which each scan replaces.
ALTER TABLE clusters ADD COLUMN assigned_labels TEXT NOT NULL DEFAULT '{}';

ALTER TABLE silences ADD COLUMN label_selector TEXT;

-- A cluster that is added again is looked up among the removed ones.
CREATE INDEX clusters_removed ON clusters (removed_at) WHERE removed_at IS NOT NULL;
