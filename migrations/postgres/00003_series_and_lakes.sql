-- +goose Up
ALTER TABLE lakeload_streams ADD COLUMN series TEXT NOT NULL DEFAULT '';
ALTER TABLE lakeload_streams ADD COLUMN rerun_of TEXT NOT NULL DEFAULT '';
CREATE INDEX lakeload_streams_table ON lakeload_streams (table_name, number);

-- A sync belongs to its lake. One with no lake yet goes to the first that runs a sync of its name.
ALTER TABLE lakeload_sync_runs ADD COLUMN lake TEXT NOT NULL DEFAULT '';
ALTER TABLE lakeload_syncs ADD COLUMN lake TEXT NOT NULL DEFAULT '', DROP CONSTRAINT lakeload_syncs_pkey, ADD PRIMARY KEY (lake, name);
