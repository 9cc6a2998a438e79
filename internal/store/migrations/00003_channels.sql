-- +goose Up

-- Times are in Unix milliseconds.
CREATE TABLE channels (
    name         TEXT PRIMARY KEY,
    -- Every event up to this position has been turned into deliveries.
    reached      BIGINT NOT NULL,
    -- Nothing is sent before this time, which the receiver asked for.
    held_until   BIGINT NOT NULL DEFAULT 0,
    delivered    BIGINT NOT NULL DEFAULT 0,
    abandoned    BIGINT NOT NULL DEFAULT 0,
    delivered_at BIGINT NOT NULL DEFAULT 0,
    failed_at    BIGINT NOT NULL DEFAULT 0,
    failure      TEXT NOT NULL DEFAULT ''
);

-- The outbox. A row points to its event, so no payload is kept twice. One with no
-- event is work that came in by the channel, and has a payload.
CREATE TABLE deliveries (
    channel  TEXT NOT NULL,
    id       TEXT NOT NULL,
    -- The rows of one subject are taken in the order of their ids.
    subject  TEXT NOT NULL,
    seq      BIGINT NOT NULL,
    type     TEXT NOT NULL,
    payload  TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due      BIGINT NOT NULL,
    expires  BIGINT NOT NULL,
    PRIMARY KEY (channel, id)
);
CREATE INDEX deliveries_subject ON deliveries (channel, subject, id);
CREATE INDEX deliveries_due ON deliveries (channel, due, id);

-- What a channel must remember: which message shows an approval, which thread is
-- a task's, which requests it has had.
CREATE TABLE channel_notes (
    channel TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (channel, name)
);
CREATE INDEX channel_notes_expires ON channel_notes (expires);

-- Set while a task that a person started waits for an agent to take it up.
ALTER TABLE tasks ADD COLUMN offered INTEGER;
CREATE INDEX tasks_offered ON tasks (tenant, created_at) WHERE offered IS NOT NULL;
