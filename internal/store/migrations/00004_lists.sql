-- +goose Up

-- The inbox's three lists, each in order. What only a person can move counts as UNKNOWN.
-- They are partial, so an action that never waits costs them nothing.
CREATE INDEX actions_inbox ON actions (iif(due = 9223372036854775807, 'UNKNOWN', state), id) WHERE due IS NOT NULL;
CREATE INDEX actions_tenants_inbox ON actions (tenant, iif(due = 9223372036854775807, 'UNKNOWN', state), id) WHERE due IS NOT NULL;

CREATE INDEX tasks_newest ON tasks (created_at);
CREATE INDEX tasks_tenants_newest ON tasks (tenant, created_at);
