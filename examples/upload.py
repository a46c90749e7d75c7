"""Load files through the HTTP API, exactly once: each file is a slot, and one commit shows them all.

Usage: upload.py TABLE LABEL FILE...

LAKELOAD_URL and LAKELOAD_TOKEN name the server, and SCHEMA the columns if the table is new.
Every request is safe to repeat, and so is the whole job. The same label with other files is refused.
"""

import hashlib
import json
import os
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

URL = os.environ.get("LAKELOAD_URL", "http://127.0.0.1:8420")
HEADERS = {"Authorization": "Bearer " + os.environ.get("LAKELOAD_TOKEN", "")}


class Refused(Exception):
    """The server's answer to a request that would fail again."""

    def __init__(self, request: str, error: urllib.error.HTTPError) -> None:
        super().__init__(f"{request}: {error.read().decode()}")
        self.status = error.code


def send(method: str, path: str, body: Any) -> Any:
    with urllib.request.urlopen(urllib.request.Request(URL + path, body, HEADERS, method=method), timeout=900) as reply:
        return json.load(reply)


def call(method: str, path: str, body: Path | dict[str, Any]) -> Any:
    """Send a file or JSON, and again while the server is busy or away."""
    for pause in (1, 2, 4, 8, 16, 32):
        try:
            if isinstance(body, dict):
                return send(method, path, json.dumps(body).encode())
            with body.open("rb") as file:
                return send(method, path, file)
        except urllib.error.HTTPError as error:
            if error.code not in (429, 503):
                raise Refused(f"{method} {path}", error) from None
        except (urllib.error.URLError, ConnectionError, TimeoutError) as error:
            print(f"{method} {path}: {error}", file=sys.stderr)
        time.sleep(pause)
    sys.exit(f"{method} {path}: the server stays unavailable; run the job again")


def fingerprint(files: list[Path]) -> str:
    """Sum up the files, so that a rerun never joins new ones to the finished slots of old ones."""
    digest = hashlib.sha256()
    for path in files:
        digest.update(f"{path.stat().st_size}:".encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def main(table: str, label: str, *names: str) -> None:
    files = [Path(name) for name in names]
    options = {"table": table, "label": label, "writers": len(files), "fingerprint": fingerprint(files)}
    stream = "/v1/streams/" + call("POST", "/v1/streams", {**options, "schema": os.environ.get("SCHEMA")})["stream_id"]
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda slot: call("PUT", f"{stream}/slots/{slot}", files[slot]), range(len(files))))
    except Refused as refused:
        # These files can never load. Cancelling frees the label for corrected ones.
        if refused.status in (400, 413, 422):
            call("POST", stream + "/cancel", {})
        raise
    result = call("POST", stream + "/commit", {})
    print(result["status"], result["rows"]["inserted"], "rows")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (Refused, OSError) as failure:
        sys.exit(str(failure))
