-- A release that changes the meaning of these tables raises the version, and earlier ones then refuse them.
CREATE TABLE lakeload.format (version integer NOT NULL);
INSERT INTO lakeload.format VALUES (1);

-- A stream's row decides its commit. An aborted row stops the attempts up to its number, and lets later ones through.
CREATE TABLE lakeload.ledger (
    stream_id    text PRIMARY KEY,
    outcome      text NOT NULL CHECK (outcome IN ('committed', 'aborted')),
    attempt      bigint NOT NULL,
    table_uuid   text,
    table_name   text,
    operation    text,
    label        text,
    result       jsonb,
    recorded_at  timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON lakeload.ledger (table_uuid, label);

-- A regclass follows its table through a rename, and through a dump and restore. It is NULL once the table is gone.
-- written_oid and written_by are that OID and the writing transaction as plain numbers, which show a restore.
CREATE TABLE lakeload.tables (
    table_uuid  text PRIMARY KEY,
    table_name  text NOT NULL,
    relation    regclass,
    written_oid oid,
    written_by  bigint NOT NULL DEFAULT txid_current()
);

CREATE TABLE lakeload.checkpoints (
    table_uuid text NOT NULL,
    name       text NOT NULL,
    source     text NOT NULL,
    value      json NOT NULL,
    version    text NOT NULL,
    entries    bigint NOT NULL,
    PRIMARY KEY (table_uuid, name)
);

-- A row whose name is empty holds what its table remembers of its columns, as JSON.
CREATE TABLE lakeload.checkpoint_log (
    table_uuid text NOT NULL,
    name       text NOT NULL,
    number     bigint NOT NULL,
    entry      bytea NOT NULL,
    PRIMARY KEY (table_uuid, name, number)
);
