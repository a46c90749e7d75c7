"""Writes one shape of the benchmark's data, the same on every run: generate.py SHAPE ROWS FOLDER FILE..."""

import re
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

# A column is its name, its Iceberg type and its value in row i. r(n) is the row's nth random number.
Column = tuple[str, str, str]

COMMON: list[Column] = [
    ("order_id", "long", "i + 1"),
    ("order_date", "date", "date '2023-01-01' + (r(0) % 1000)::int"),
]
ORDERS: list[Column] = [
    ("customer_id", "long", "r(1) % 1000000000"),
    ("quantity", "int", "1 + r(2) % 100"),
    ("amount", "decimal(12,2)", "(r(3) % 10000000)::decimal(12, 0) * 0.01"),
    ("score", "double", "(r(4) % 1000000000) / 1e9"),
    ("status", "string", "['new', 'paid', 'shipped', 'delivered', 'returned'][1 + r(5) % 5]"),
    ("city", "string", "'City ' || r(6) % 2000"),
    ("email", "string", "'user' || r(7) % 1000000000 || '@example.com'"),
    ("note", "string", "case when r(8) % 10 > 0 then 'ref, ' || md5(r(9)::text) end"),
    ("gift", "boolean", "r(10) % 4 = 0"),
    ("updated_at", "timestamp", "timestamp '2026-01-01' + to_seconds(r(11) % 30000000)"),
]
NARROW = [
    ("long", "r({n}) % 1000"),
    ("double", "(r({n}) % 10000) / 100"),
    ("string", "'k' || r({n}) % 50"),
    ("boolean", "r({n}) % 2 = 0"),
]
WIDE: list[Column] = [(f"c{n}", NARROW[n % 4][0], NARROW[n % 4][1].format(n=n)) for n in range(1, 199)]
WORDS = "['the', 'parcel', 'arrived,', 'late', 'and', '\"damaged\"', 'Größe', 'refund', 'please', 'thanks.' || chr(10) || 'Also']"
TEXT: list[Column] = [
    ("subject", "string", "'Ticket ' || r(1) % 100000"),
    (
        "body",
        "string",
        f"array_to_string([{WORDS}[1 + r(w) % 10] || ' w' || r(-w) % 5000 for w in range(1, 20 + r(2) % 300)], ' ')",
    ),
]
# Each shape has its columns, and the number by which its rows are divided to give files of like size.
SHAPES = {"orders": (ORDERS, 1), "wide": (WIDE, 8), "text": (TEXT, 12)}
MANY_FILES = 10_000
FORMATS = {".csv": "format csv", ".jsonl": "format json", ".parquet": "format parquet, compression zstd"}


def query(name: str, columns: list[Column], rows: int) -> str:
    """The delta changes every twentieth row, and adds as many."""
    numbers = {
        "rows": f"from range({rows})",
        "ten": "from range(10)",
        "delta": f"from range(7, {rows}, 20) union all from range({rows}, {rows + rows // 20})",
    }[name]
    values = ", ".join(f"({value})::{kind} as {column}" for column, kind, value in columns)
    values = re.sub(r"\br\((-?\w+)\)", r"(hash(seed + \1) // 2)::bigint", values)
    return f"select {values} from (select i, (hash(i, '{name}') // 4 + 1000)::bigint as seed from ({numbers}) numbers(i))"


def write_arrow(source: Path, target: Path) -> None:
    file = pq.ParquetFile(source)
    with pa.ipc.new_stream(str(target), file.schema_arrow) as writer:
        for batch in file.iter_batches():
            writer.write_batch(batch)


def records(text: Path) -> Iterator[bytes]:
    record = b""
    with text.open("rb") as lines:
        for line in lines:
            record += line
            if text.suffix != ".csv" or record.count(b'"') % 2 == 0:
                yield record
                record = b""


def write_many(source: Path, folder: Path, rows: int) -> None:
    """Splits a file's rows among up to 10,000 files."""
    size = -(-rows // MANY_FILES)
    paths = [folder / f"part-{number:05}{source.suffix}" for number in range(-(-rows // size))]
    folder.mkdir()
    if source.suffix == ".parquet":
        table = pq.read_table(source)
        for number, path in enumerate(paths):
            duckdb.register("part", table.slice(number * size, size))
            duckdb.execute(f"copy part to ? ({FORMATS['.parquet']})", [str(path)])
        return
    unread = records(source)
    header = next(unread) if source.suffix == ".csv" else b""
    for path in paths:
        path.write_bytes(header + b"".join(islice(unread, size)))


def main(shape: str, rows: str, folder: str, *files: str) -> None:
    own, divisor = SHAPES[shape]
    columns = COMMON + own
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "schema.txt").write_text(", ".join(f"{name} {kind}" for name, kind, _ in columns))
    source, unfinished = Path(folder, "rows.parquet"), Path(folder, "unfinished")
    for path in (Path(folder, file) for file in files):
        # A file gets its name only when it is whole, since later runs take it as they find it.
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        draft = unfinished / path.name
        if path.suffix == ".arrows":
            write_arrow(source, draft)
        elif path.name.startswith("many-"):
            write_many(source.with_suffix("." + path.name.removeprefix("many-")), draft, int(rows) // divisor)
        else:
            values = query(path.stem, columns, int(rows) // divisor)
            if path.stem == "rows" and path != source:
                duckdb.read_parquet(str(source)).create_view("source")
                values = "from source"
            duckdb.execute(f"copy ({values}) to ? ({FORMATS[path.suffix]})", [str(draft)])
        draft.rename(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
