-- +goose Up

-- The log. It is the only copy of every action and task; the tables after it
-- only say where to look. A payload is NULL here when it is an artifact.
CREATE TABLE events (
    seq       INTEGER PRIMARY KEY,
    body      TEXT NOT NULL,
    arguments TEXT,
    result    TEXT
);

-- The leaf hashes of a run of events, 32 bytes each, ending at last_seq.
CREATE TABLE seals (
    last_seq INTEGER PRIMARY KEY,
    leaves   BLOB NOT NULL
);

CREATE TABLE actions (
    id          TEXT PRIMARY KEY,
    state       TEXT NOT NULL,
    -- The latest event, and the events that carry the payloads.
    head        INTEGER NOT NULL,
    input_seq   INTEGER NOT NULL,
    output_seq  INTEGER,
    -- Set while a repeat of the call could join this action.
    fingerprint BLOB,
    -- Set while the action waits for a person or for its turn: the time, in
    -- Unix milliseconds, at which the plane must look at it again.
    due         INTEGER,
    tenant      TEXT NOT NULL,
    actor       TEXT NOT NULL,
    capability  TEXT NOT NULL,
    task_id     TEXT NOT NULL
) WITHOUT ROWID;

-- Both are partial, so they stay small however long the log grows.
CREATE INDEX actions_fingerprint ON actions (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX actions_due ON actions (due) WHERE due IS NOT NULL;

-- Callers' keys and business keys, digested with their scope.
CREATE TABLE keys (
    digest    BLOB PRIMARY KEY,
    action_id TEXT NOT NULL,
    since     INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE approvals (
    id        TEXT PRIMARY KEY,
    action_id TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE tasks (
    id         TEXT PRIMARY KEY,
    head       INTEGER NOT NULL,
    tenant     TEXT NOT NULL,
    created_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE tokens (
    id     TEXT PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    record TEXT NOT NULL
);

CREATE TABLE pins (
    provider   TEXT NOT NULL,
    tool       TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (provider, tool)
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
