-- +goose Up

-- The action for which the plane made this call.
ALTER TABLE actions ADD COLUMN parent_id TEXT;
CREATE INDEX actions_parent ON actions (parent_id) WHERE parent_id IS NOT NULL;

-- Set once an approver has edited the arguments: the event that carries them as
-- submitted, and the fingerprint of the edit.
ALTER TABLE actions ADD COLUMN submitted_seq INTEGER;
ALTER TABLE actions ADD COLUMN edited BLOB;
CREATE INDEX actions_edited ON actions (edited) WHERE edited IS NOT NULL;

ALTER TABLE tasks ADD COLUMN parent_id TEXT;
ALTER TABLE tasks ADD COLUMN attended INTEGER;
CREATE INDEX tasks_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_attended ON tasks (attended) WHERE attended IS NOT NULL;

-- The actions of each family of tasks. It is filled from the log when it is asked
-- for, so a plane that never asks pays nothing.
CREATE TABLE history (
    root_id    TEXT NOT NULL,
    action_id  TEXT NOT NULL,
    capability TEXT NOT NULL,
    resource   TEXT NOT NULL,
    PRIMARY KEY (root_id, action_id)
) WITHOUT ROWID;
CREATE INDEX history_resource ON history (root_id, capability, resource);

-- What counts against each budget, and the running total. Amounts are exact
-- fractions, as text.
CREATE TABLE charges (
    account   BLOB NOT NULL,
    at        INTEGER NOT NULL,
    action_id TEXT NOT NULL,
    amount    TEXT NOT NULL,
    PRIMARY KEY (account, at, action_id)
) WITHOUT ROWID;
CREATE INDEX charges_action ON charges (action_id);

CREATE TABLE accounts (
    account BLOB PRIMARY KEY,
    total   TEXT NOT NULL
) WITHOUT ROWID;

-- The grants and freezes in force.
CREATE TABLE standing (
    kind   TEXT NOT NULL,
    id     TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
