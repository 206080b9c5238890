-- A JSON list of label selectors. With one, `clusters` is a list too, so that NULL there still means the whole fleet.
ALTER TABLE users ADD COLUMN label_selectors TEXT NOT NULL DEFAULT '[]';
ALTER TABLE tokens ADD COLUMN label_selectors TEXT NOT NULL DEFAULT '[]';

-- Whose entry it is. A name cannot tell that, since it can be used again.
ALTER TABLE audit ADD COLUMN user_id TEXT;
ALTER TABLE audit ADD COLUMN token_id TEXT;
