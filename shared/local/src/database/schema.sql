CREATE TABLE items (
    pk      TEXT NOT NULL,
    sk      TEXT NOT NULL,
    version INTEGER NOT NULL,
    due     INTEGER, -- Unix milliseconds
    expires INTEGER, -- Unix seconds
    body    TEXT NOT NULL,
    PRIMARY KEY (pk, sk)
) STRICT;
CREATE INDEX items_by_due ON items (due) WHERE due IS NOT NULL;
CREATE INDEX items_by_expiry ON items (expires) WHERE expires IS NOT NULL;

CREATE TABLE messages (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    queue        TEXT NOT NULL,
    group_id     TEXT NOT NULL,
    hidden_until INTEGER NOT NULL DEFAULT 0, -- Unix milliseconds
    receives     INTEGER NOT NULL DEFAULT 0,
    handle       TEXT UNIQUE,
    body         TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_group ON messages (queue, group_id, id);

CREATE TABLE dedup_ids (
    queue   TEXT NOT NULL,
    id      TEXT NOT NULL,
    expires INTEGER NOT NULL, -- Unix milliseconds
    PRIMARY KEY (queue, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX dedup_ids_by_expiry ON dedup_ids (expires);

CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
