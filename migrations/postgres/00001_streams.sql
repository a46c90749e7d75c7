-- +goose Up
-- Times are microseconds since 1970 on the database's clock, plus this shift, which only tests change.
CREATE TABLE lakeload_clock (shift BIGINT NOT NULL);
INSERT INTO lakeload_clock (shift) VALUES (0);

CREATE TABLE lakeload_streams (
    number           BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id               TEXT NOT NULL UNIQUE,
    target           TEXT NOT NULL,
    table_name       TEXT NOT NULL,
    table_uuid       TEXT NOT NULL,
    table_missing    BOOLEAN NOT NULL,
    label            TEXT NOT NULL,
    -- Digests of the target, the label and the table's name or UUID, for as long as the stream holds the label so.
    holds_by_name    TEXT UNIQUE,
    holds_by_uuid    TEXT UNIQUE,
    fingerprint      TEXT NOT NULL,
    writers          INTEGER NOT NULL,
    state            TEXT NOT NULL,
    files            TEXT NOT NULL,
    retry_of         TEXT NOT NULL,
    adopted_by       TEXT NOT NULL DEFAULT '',
    cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
    cancel_reason    TEXT NOT NULL DEFAULT '',
    may_have_applied BOOLEAN NOT NULL DEFAULT FALSE,
    lease_owner      TEXT NOT NULL DEFAULT '',
    lease_term       BIGINT NOT NULL DEFAULT 0,
    lease_until      BIGINT NOT NULL DEFAULT 0,
    claim_owner      TEXT NOT NULL,
    claim_renewals   BIGINT NOT NULL DEFAULT 0,
    claim_until      BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    commit_options   BYTEA,
    intent           BYTEA,
    result           BYTEA,
    failure          BYTEA
);
CREATE INDEX lakeload_streams_label ON lakeload_streams (label);
CREATE INDEX lakeload_streams_state ON lakeload_streams (state);

-- The large payloads lie apart, so that a heartbeat does not write them again.
CREATE TABLE lakeload_payloads (
    stream_id       TEXT PRIMARY KEY,
    definition      BYTEA,
    source_position BYTEA
);

CREATE TABLE lakeload_history (
    stream_id  TEXT NOT NULL,
    step       INTEGER NOT NULL,
    from_state TEXT NOT NULL,
    to_state   TEXT NOT NULL,
    reason     TEXT NOT NULL,
    made_at    BIGINT NOT NULL,
    PRIMARY KEY (stream_id, step)
);

CREATE TABLE lakeload_slots (
    stream_id   TEXT NOT NULL,
    slot        INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    opened_at   BIGINT NOT NULL,
    finished_at BIGINT,
    files       INTEGER NOT NULL DEFAULT 0,
    summary     BYTEA,
    PRIMARY KEY (stream_id, slot)
);

CREATE TABLE lakeload_files (
    stream_id TEXT NOT NULL,
    slot      INTEGER NOT NULL,
    ordinal   INTEGER NOT NULL,
    file      BYTEA,
    PRIMARY KEY (stream_id, slot, ordinal)
);
