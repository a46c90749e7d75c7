"""Runs snippets for the Go tests: a JSON request on each line of input, and a JSON reply on each line of output."""

import base64
import contextlib
import io
import json
import os
import sys
import traceback
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog, load_catalog


def decode(text: str) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(text)).read_all()


def encode(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def without_ids(field: pa.Field) -> pa.Field:
    """PyIceberg matches by name only if the data has no field ids."""
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct([without_ids(child) for child in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(without_ids(kind.key_field), without_ids(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(without_ids(kind.value_field))
    return pa.field(field.name, kind, field.nullable)


def append(catalog: Catalog, name: str, data: pa.Table) -> None:
    data = data.cast(pa.schema([without_ids(field) for field in data.schema]))
    catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
    catalog.create_table_if_not_exists(name, data.schema).append(data)


def run(request: dict[str, Any]) -> dict[str, str]:
    names: dict[str, Any] = {"pa": pa, "pq": pq, "json": json, "append": append, "args": request["args"]}
    printed = io.StringIO()
    with contextlib.ExitStack() as stack:
        if request["catalog"]:
            names["catalog"] = stack.enter_context(load_catalog("default", **request["catalog"]))
        if request["data"]:
            names["data"] = decode(request["data"])
        stack.enter_context(contextlib.redirect_stdout(printed))
        exec(request["code"], names)  # noqa: S102 - running the snippet is the job
    return {"printed": printed.getvalue(), "result": encode(names["result"]) if "result" in names else ""}


def main() -> None:
    # Replies get a descriptor of their own, so that nothing a native library prints can mix with them.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            reply = run(json.loads(line))
        except Exception:  # noqa: BLE001 - the Go test reports it
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
