"""Checks an output's rows and prints its size in bytes: check.py KIND OUTPUT DATA_FOLDER QUERY_OF_THE_WANTED_ROWS"""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import psycopg2
from peers import open_catalog
from pyiceberg.table import StaticTable

Output = tuple[duckdb.DuckDBPyRelation, int]


def iceberg(table: Any) -> Output:
    """PyIceberg lists the files. DuckDB reads local ones, since it is quicker and holds few rows at a time."""
    tasks = list(table.scan().plan_files())
    data, deletes = [task.file for task in tasks], list({file for task in tasks for file in task.delete_files})
    size = sum(file.file_size_in_bytes for file in data + deletes)
    if table.location().startswith("s3:"):
        return duckdb.from_arrow(table.scan().to_arrow()), size
    rows = duckdb.read_parquet(paths(data), filename=True, file_row_number=True, hive_partitioning=False)
    if deletes:
        deleted = duckdb.read_parquet(paths(deletes), hive_partitioning=False).select("replace(file_path, 'file://', '') path, pos")
        rows = rows.join(deleted, "filename = path and file_row_number = pos", how="anti")
    return rows, size


def paths(files: list[Any]) -> list[str]:
    return [file.file_path.removeprefix("file://") for file in files]


def manifests(folder: str) -> Output:
    """For very many files and no deletes: PyIceberg lists them, and DuckDB reads them far faster than it would."""
    table = open_catalog(folder).load_table("bench.t")
    files = [entry.data_file for m in table.current_snapshot().manifests(table.io) for entry in m.fetch_manifest_entry(table.io)]
    paths = [file.file_path.removeprefix("file://") for file in files]
    duckdb.execute("set enable_external_file_cache = false")  # It takes 30 KB for each file.
    return duckdb.read_parquet(paths, hive_partitioning=False), sum(file.file_size_in_bytes for file in files)


def parquet(folder: str) -> Output:
    files = list(Path(folder).rglob("*.parquet"))
    return duckdb.read_parquet([str(file) for file in files], hive_partitioning=False), sum(file.stat().st_size for file in files)


def postgres(folder: str) -> Output:
    with psycopg2.connect(os.environ["BENCH_POSTGRES"]).cursor() as cursor:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as dump:
            cursor.copy_expert("copy t to stdout (format csv, header)", dump)
        cursor.execute("select pg_total_relation_size('t')")
        return duckdb.read_csv(
            dump.name, header=True, all_varchar=True, sep=",", quotechar='"', escapechar='"'
        ), cursor.fetchone()[0]


KINDS: dict[str, Callable[[str], Output]] = {
    "lake": lambda folder: iceberg(open_catalog(folder).load_table("bench.t")),
    "manifests": manifests,
    "metadata": lambda folder: iceberg(StaticTable.from_metadata(f"{folder}/table.metadata.json")),
    "shared": lambda table: iceberg(open_catalog("", uri=os.environ["BENCH_CATALOG"]).load_table(table)),
    "parquet": parquet,
    "postgres": postgres,
}


def main(kind: str, output: str, data: str, wanted: str) -> None:
    os.chdir(data)
    want = duckdb.sql(wanted)
    got, size = KINDS[kind](output)
    # A guessed type may be wider than the wanted one.
    values = ", ".join(f"{name}::{column_type}" for name, column_type in zip(want.columns, want.types, strict=True))
    checksum = f"count(*), sum(hash({values}))"
    kept = Path(f"checksum-{hashlib.sha256(f'{duckdb.__version__} {wanted}'.encode()).hexdigest()[:16]}.txt")
    if not kept.exists():
        kept.write_text(str(want.aggregate(checksum).fetchone()))
    found, expected = str(got.aggregate(checksum).fetchone()), kept.read_text()
    if found != expected:
        sys.exit(f"the rows differ: their count and checksum are {found}, not {expected}")
    print(size)


if __name__ == "__main__":
    main(*sys.argv[1:])
