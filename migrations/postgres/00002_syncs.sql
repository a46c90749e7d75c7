-- +goose Up
-- A sync's row is locked to begin a run. Every scheduled time up to served_until, on the scheduler's clock, is dealt with.
CREATE TABLE lakeload_syncs (
    name         TEXT PRIMARY KEY,
    schedule     TEXT NOT NULL DEFAULT '',
    served_until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE lakeload_sync_runs (
    number      BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id          TEXT NOT NULL UNIQUE,
    sync_name   TEXT NOT NULL,
    lease_owner TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    ended       BOOLEAN NOT NULL DEFAULT FALSE,
    detail      BYTEA
);
CREATE INDEX lakeload_sync_runs_name ON lakeload_sync_runs (sync_name, number);
