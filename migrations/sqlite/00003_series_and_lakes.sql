-- +goose Up
ALTER TABLE lakeload_streams ADD COLUMN series TEXT NOT NULL DEFAULT '';
ALTER TABLE lakeload_streams ADD COLUMN rerun_of TEXT NOT NULL DEFAULT '';
CREATE INDEX lakeload_streams_table ON lakeload_streams (table_name, number);

-- A sync belongs to its lake. One with no lake yet goes to the first that runs a sync of its name.
ALTER TABLE lakeload_sync_runs ADD COLUMN lake TEXT NOT NULL DEFAULT '';
CREATE TABLE lakeload_syncs_by_lake (
    lake         TEXT NOT NULL DEFAULT '',
    name         TEXT NOT NULL,
    schedule     TEXT NOT NULL DEFAULT '',
    served_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (lake, name)
);
INSERT INTO lakeload_syncs_by_lake (name, schedule, served_until) SELECT name, schedule, served_until FROM lakeload_syncs;
DROP TABLE lakeload_syncs;
ALTER TABLE lakeload_syncs_by_lake RENAME TO lakeload_syncs;
