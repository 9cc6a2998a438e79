-- +goose Up

-- Rows are numbered in each family as they are added, so that a reader can ask for what is new.
ALTER TABLE history ADD COLUMN nth INTEGER;
CREATE UNIQUE INDEX history_nth ON history (root_id, nth);
