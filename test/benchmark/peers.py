"""The peers, each in its best ordinary form: peers.py PEER OUTPUT SOURCE [OPTION]

A peer imports only its own library, since its start is timed. It takes its types from rows.parquet beside the source.
"""

import os
import sys
from pathlib import Path
from typing import Any


def open_catalog(lake: str, warehouse: str = "", uri: str = "") -> Any:
    from pyiceberg.catalog.sql import SqlCatalog

    s3 = {"s3.endpoint": os.environ.get("AWS_ENDPOINT_URL", ""), "s3.region": os.environ.get("AWS_REGION", "")}
    uri = uri.replace("postgres://", "postgresql+psycopg2://") or f"sqlite:///{lake}/catalog.db"
    return SqlCatalog("default", uri=uri, warehouse=warehouse or f"file://{lake}/warehouse", **s3)


def reference(source: str) -> str:
    return str(Path(source).with_name("rows.parquet"))


def has_multiline_text(source: str) -> bool:
    return Path(source).parent.name == "text"


def read_arrow(source: str) -> Any:
    import pyarrow.parquet as pq
    from pyarrow import csv

    if source.endswith(".parquet"):
        return pq.read_table(source)
    return csv.read_csv(
        source,
        parse_options=csv.ParseOptions(newlines_in_values=has_multiline_text(source)),
        convert_options=csv.ConvertOptions(
            column_types=pq.read_schema(reference(source)),
            strings_can_be_null=True,
            true_values=["true", "t"],
            false_values=["false", "f"],
        ),
    )


def pyiceberg_append(lake: str, source: str, warehouse: str = "", partition: str = "") -> None:
    data, catalog = read_arrow(source), open_catalog(lake, warehouse)
    catalog.create_namespace("bench")
    table = catalog.create_table("bench.t", data.schema)
    if partition:
        table.update_spec().add_identity(partition).commit()
    table.append(data)


def pyiceberg_partitioned(lake: str, source: str, column: str) -> None:
    pyiceberg_append(lake, source, partition=column)


def pyiceberg_from_postgres(lake: str, like: str, psql: str, database: str) -> None:
    """Dumps table t into a folder that gives read_arrow the same types and shape as the source named by like."""
    import subprocess

    dump = Path(lake, Path(like).parent.name, "rows.csv")
    dump.parent.mkdir(parents=True)
    Path(reference(str(dump))).symlink_to(reference(like))
    with dump.open("wb") as output:
        subprocess.run([psql, "-qX", database, "-c", r"\copy t to pstdout (format csv, header)"], stdout=output, check=True)
    pyiceberg_append(lake, str(dump))


def pyiceberg_upsert(lake: str, source: str) -> None:
    open_catalog(lake).load_table("bench.t").upsert(read_arrow(source), join_cols=["order_id"])


def duckdb_write(output: str, source: str, partition: str = "") -> None:
    import duckdb

    if source.endswith(".parquet"):
        rows = duckdb.read_parquet(source)
    else:
        typed = duckdb.read_parquet(reference(source))
        columns = {name: str(kind) for name, kind in zip(typed.columns, typed.types, strict=True)}
        if source.endswith(".csv"):
            rows = duckdb.read_csv(source, columns=columns, header=True, auto_detect=False, escapechar='"')
        else:
            rows = duckdb.read_json(source, columns=columns, format="newline_delimited")
    layout = {"partition_by": [partition], "write_partition_columns": True} if partition else {"per_thread_output": True}
    rows.write_parquet(f"{output}/data", compression="zstd", **layout)


def duckdb_upsert(output: str, source: str) -> None:
    import duckdb

    old, new = duckdb.read_parquet(reference(source)), duckdb.read_parquet(source)
    old.join(new, "order_id", how="anti").union(new).write_parquet(f"{output}/data", compression="zstd", per_thread_output=True)


def polars_write(output: str, source: str) -> None:
    import polars

    polars.scan_csv(source, schema=polars.read_parquet_schema(reference(source))).sink_parquet(f"{output}/data.parquet")


def trino_merge(address: str, namespace: str, schema: str, order_by: str = "") -> None:
    import json
    from urllib.request import Request, urlopen

    names = [column.split()[0] for column in schema.split(", ")]
    newer = f"and s.{order_by} >= t.{order_by}" if order_by else ""
    statement = f"""merge into iceberg.{namespace}.t t using iceberg.{namespace}.delta s on t.order_id = s.order_id
        when matched {newer} then update set {", ".join(f"{name} = s.{name}" for name in names if name != "order_id")}
        when not matched then insert values ({", ".join(f"s.{name}" for name in names)})"""
    user = {"X-Trino-User": "test"}
    page = json.load(urlopen(Request(f"http://{address}/v1/statement", statement.encode(), user)))
    while "nextUri" in page:
        page = json.load(urlopen(Request(page["nextUri"], headers=user)))
    if "error" in page:
        sys.exit(page["error"]["message"])


def discard_log(psql: str, database: str) -> None:
    """Has pg_recvlogical read the slot named peer to the log's present end, in binary, as a mirror does."""
    import subprocess

    end = subprocess.check_output([psql, "-qXAt", database, "-c", "select pg_current_wal_flush_lsn()"], text=True).strip()
    options = ["-o", "proto_version=1", "-o", "publication_names=p", "-o", "binary=true", "-F", "0", "-f", os.devnull]
    program = str(Path(psql).with_name("pg_recvlogical"))
    subprocess.run([program, "-d", database, "-S", "peer", "--start", "--no-loop", "-E", end, *options], check=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
