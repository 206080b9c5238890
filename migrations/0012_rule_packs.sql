-- Users' rules, as the YAML that an admin saved.
CREATE TABLE rule_packs (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL,
    enabled INTEGER NOT NULL,
    updated_by TEXT NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

-- Every user's rule that a pack or a file has ever held. A row stays, so that settings and routes may go on naming it.
CREATE TABLE user_rules (
    id TEXT PRIMARY KEY,
    -- NULL while it is not in force.
    revision TEXT,
    -- A proposal from before this time is stale.
    changed_at INTEGER NOT NULL
) STRICT;
