"""Tries the recipes that load and read frames, which lie in the working folder, on what real frames and tables hold."""

import io
import json
import runpy
import subprocess
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pandas as pd
import polars as pl

load_pandas = runpy.run_path("from_pandas.py")["load_pandas"]
load_polars = runpy.run_path("from_polars.py")["load_polars"]


def loader(command: str, given: str = "") -> str:
    return subprocess.run("loader " + command, shell=True, input=given, text=True, stdout=subprocess.PIPE, check=True).stdout


def expect(table: str, **want: list[Any]) -> None:
    rows = [json.loads(line) for line in loader(f"scan {table} --format jsonl").splitlines()]
    got = {name: [row[name] for row in rows] for name in (rows[0] if rows else [])}
    assert got == want, f"{table} has {got}, want {want}"


def fails(load: Callable[..., None], *arguments: Any) -> None:
    try:
        load(*arguments)
    except subprocess.CalledProcessError:
        return
    raise AssertionError(f"loaded {arguments}")


def pandas_values() -> None:
    frame = pd.DataFrame({
        "id": pd.array([2**62 + 1, None], dtype="Int64"),
        "price": [1.5, float("nan")],
        "name": ["Zoë", None],
        "size": pd.Categorical(["S", None], ["M", "S"]),
        "at": pd.to_datetime(["2026-07-01 02:00:00.123456789", None]).tz_localize("Europe/Berlin"),
        "month": pd.PeriodIndex(["2026-07", None], freq="M"),
    })
    load_pandas(frame[:0], "--table", "pd.all")
    fails(load_pandas, frame, "--table", "pd.all")
    expect("pd.all")
    for _ in range(2):
        load_pandas(frame, "--table", "pd.all", "--truncate-nanos", "--label", "once")
    load_pandas(frame[:0], "--table", "pd.all")
    fails(load_pandas, frame[:0], "--table", "pd.all", "--mode", "overwrite")
    expect("pd.all", id=[2**62 + 1, None], price=[1.5, None], name=["Zoë", None], size=["S", None],
           at=["2026-07-01T00:00:00.123456Z", None], month=["2026-07", None])


def pandas_indexes() -> None:
    frame = pd.DataFrame({"id": [1, 2, 3], "n": [9, 7, 8]})
    load_pandas(frame.sort_values("n"), "--table", "pd.sorted")
    expect("pd.sorted", id=[2, 3, 1], n=[7, 8, 9])
    # pandas writes an index of consecutive numbers only as metadata.
    for table, index in ("pd.range", ["id"]), ("pd.multi", ["id", "n"]):
        load_pandas(frame.set_index(index), "--table", table)
        expect(table, id=[1, 2, 3], n=[9, 7, 8])
    load_pandas(pd.DataFrame({"n": [1]}, pd.to_datetime(["2026-07-01"])), "--table", "pd.series")
    expect("pd.series", index=["2026-07-01T00:00:00"], n=[1])


def polars_values() -> None:
    long = "too long to lie within its view"
    columns: dict[str, list[Any]] = {"name": [long, None, ""], "tags": [[long, None], None, []], "size": ["S", None, "M"]}
    frame = pl.DataFrame(columns).with_columns(
        pl.col("size").cast(pl.Categorical),
        enum=pl.col("size").cast(pl.Enum(["M", "S"])),
        price=pl.Series([1.5, None, float("nan")]),
        at=pl.Series([1000, None, 1999]).cast(pl.Datetime("ns", "Europe/Berlin")),
    )
    load_polars(frame.clear(), "--table", "pl.all")
    fails(load_polars, frame, "--table", "pl.all")
    load_polars(pl.concat([frame[:1], frame[1:]], rechunk=False), "--table", "pl.all", "--truncate-nanos")
    at = "1970-01-01T00:00:00.000001Z"
    expect("pl.all", **columns, enum=columns["size"], price=[1.5, None, "NaN"], at=[at, None, at])
    for kind in pl.Duration, pl.Int128:
        fails(load_polars, pl.DataFrame({"n": [1]}).cast(kind), "--table", "pl.refused")


def producer_dies() -> None:
    loader("table create cut.off --schema 'n long'")
    command = ["loader", "load", "-", "--format", "arrow", "--table", "cut.off"]
    arrow = io.BytesIO()
    pd.DataFrame({"n": [1, 2]}).to_feather(arrow, chunksize=1)
    whole = arrow.getvalue()
    # Each message begins with this mark. Cut there, a stream would pass for whole.
    for cut in [3, len(whole) - 1, *(at for at in range(len(whole)) if whole.startswith(b"\xff" * 4, at))]:
        assert subprocess.run(command, input=whole[:cut], check=False).returncode == 1, cut
    expect("cut.off")


def readers() -> None:
    header = "order_id,quantity,a,b,margin,weight\n"
    columns = "order_id int, quantity int, a string, b string, margin decimal(9,2), weight double"
    loader(f"load - --table shop.orders --schema '{columns}'", header + "1,10,a1,b1,-3,NaN\n2,10,a2,b2,1,1\n3,10,a3,b3,1,1\n")
    loader("load - --table shop.orders --mode upsert --key order_id --merge-mode merge-on-read", header + "2,20,A2,B2,2,2\n")
    loader("table alter shop.orders --rename-column a=product --rename-column b=a --retype order_id=long")
    loader("load - --table shop.orders --evolve", "order_id,quantity,product,a,new\n4,40,a4,b4,x\n")
    want = [(1, "a1", "b1", None), (2, "A2", "B2", None), (3, "a3", "b3", None), (4, "a4", "b4", "x")]

    duck, polars = runpy.run_path("to_duckdb.py"), runpy.run_path("to_polars.py")
    for _ in range(2):  # A reader of batches would be empty the second time.
        assert duck["db"].sql("SELECT order_id, product, a, new FROM orders ORDER BY 1").fetchall() == want
    orders, table = polars["orders"], polars["table"]
    assert orders.select("order_id", "product", "a", "new").sort("order_id").collect().rows() == want
    assert orders.select(pl.len()).collect().item() == 4
    for first in pl.col("margin") == pl.lit(Decimal(-3), pl.Decimal(9, 2)), pl.col("weight") > 5, pl.col("a") == "b1":
        assert orders.filter(first).collect()["order_id"].to_list() == [1], first
    assert pl.scan_iceberg(table.metadata_location).collect().height == 4

    loader("table alter shop.orders --retype 'margin=decimal(20,2)'")
    assert table.refresh().scan().to_polars().sort("order_id")["margin"].to_list() == [-3, 2, 1, None]


pandas_values()
pandas_indexes()
polars_values()
producer_dies()
readers()
