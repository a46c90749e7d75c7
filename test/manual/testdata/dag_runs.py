"""Runs the recipe's DAG, which lies in ~/airflow/dags, in Airflow. DATABASE is an empty PostgreSQL database."""

import os
import runpy
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

DATABASE, LOADER, HOME = os.environ["DATABASE"], shutil.which("loader"), Path.home()
FOLDER = HOME / """it's "$(echo text)" `echo too`; {{ ds }}"""
ADDRESS = urlsplit(DATABASE)
USER, PASSWORD = ADDRESS.path[1:], "marked@/ $word"

subprocess.run(["psql", "--no-psqlrc", DATABASE, "-c", f"CREATE ROLE {USER} SUPERUSER LOGIN PASSWORD '{PASSWORD}'"], check=True)
os.environ.update(
    AIRFLOW__CORE__LOAD_EXAMPLES="False",
    AIRFLOW__CORE__HOSTNAME_CALLABLE="socket.gethostname",  # The default asks DNS.
    AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY="0",
    AIRFLOW_VAR_LAKE_DATABASE=DATABASE.replace(f"{ADDRESS.username}:{ADDRESS.password}@", f"{USER}@"),
    AIRFLOW_VAR_LAKE_PASSWORD=PASSWORD,
    AIRFLOW_VAR_LAKE_WAREHOUSE=str(HOME / "warehouse"),
    AIRFLOW_VAR_ORDERS_FOLDER=str(FOLDER),
    PATH=f"{HOME}:{os.environ['PATH']}",
)

# The first try dies after its commit, before Airflow hears of it.
(HOME / "loader").write_text(f"""#!/bin/sh
echo "$*" >>~/tries
'{LOADER}' "$@" || exit
[ "$(wc -l <~/tries)" -gt 1 ] || kill -9 $$
""")
(HOME / "loader").chmod(0o755)


def main() -> None:
    from airflow.utils.db import initdb  # Airflow reads its settings when it is imported.

    initdb()
    dag = runpy.run_path("airflow/dags/orders.py")["dag"]

    def run(day: int, rows: str, want: tuple[str, int, list[str]]) -> None:
        """Takes the run's state, the tries of all runs, and the table's ids."""
        file = FOLDER / f"2026-01-0{day}" / "orders.csv"
        file.parent.mkdir(parents=True)
        file.write_text("id\n" + rows)
        state = dag.test(logical_date=datetime(2026, 1, day, tzinfo=UTC)).state
        scan = [str(LOADER), "scan", "shop.daily_orders", "--format", "csv", "--catalog", DATABASE, "--state", DATABASE]
        got = state, len((HOME / "tries").read_text().splitlines()), sorted(subprocess.check_output(scan, text=True).split()[1:])
        assert got == want, f"day {day}: {got}, want {want}"

    run(1, "1\n2\n", ("success", 2, ["1", "2"]))
    run(2, "3\n", ("success", 3, ["1", "2", "3"]))
    dag.get_task("load").retries = 0  # Each try takes seconds.
    run(3, '4\n"cut off', ("failed", 4, ["1", "2", "3"]))

    kept = b"".join(file.read_bytes() for file in [HOME / "tries", *(HOME / "airflow").rglob("*")] if file.is_file())
    assert b'"PGPASSWORD": "***"' in kept and b"marked@" not in kept and b"marked%" not in kept


main()
