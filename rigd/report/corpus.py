"""The selected episodes in DuckDB, as the tables `episodes` (flat) and `details` (with lists)."""

import glob
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import duckdb
import pyarrow as pa

from rigd.errors import RigdError
from rigd.report.model import Row
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.index.manifest import ROWS
from rigd.store.selection import LABEL_COLUMNS

MEMORY = "1GB"  # Beyond it, DuckDB works on disk.
LONGEST_RESET_S = 600  # A longer pause between takes is a break, and is not work.
DECIMALS = 4

DETAILS = """
    CREATE VIEW details AS SELECT *,
        coalesce(card, task) AS job,
        (DATE '1970-01-01' + floor(started_s / 86400)::INTEGER) AS day,
        (getvariable('end_s') - started_s) / 86400 AS age_days,
        saved AND recalled IS NULL AND excluded IS NULL AS reviewable,
        NOT saved AND termination != 'discarded' AS refused,
        termination = 'discarded' AS discarded
    FROM selected
"""
# Over all of a shift's takes, so that a filter does not turn other work into pauses.
EPISODES = f"""
    CREATE TABLE episodes AS
    WITH timed AS (
        SELECT id,
            greatest(0, started_s - lag(started_s + duration_s) OVER takes) AS pause_s,
            floor((started_s - first_value(started_s) OVER stint) / 3600)::INTEGER + 1 AS hour
        FROM indexed
        WINDOW takes AS (PARTITION BY shift ORDER BY started_s),
            stint AS (PARTITION BY shift, operator ORDER BY started_s)
    )
    SELECT id, started_s, day, age_days, duration_s, timesteps, station, operator, job, scene,
        card, card_version, coalesce(family, job) AS family, outcome, saved, usable, refused,
        discarded, reviewable, recalled IS NOT NULL AS recalled, excluded IS NOT NULL AS excluded,
        refused_by, jerk, speed_deg_s, spread_deg, first_opinion, second_opinion, hour,
        duration_s + if(pause_s <= {LONGEST_RESET_S}, pause_s, 0) AS worked_s
    FROM details JOIN timed USING (id)
"""


class Corpus:
    """Answers SQL queries on the selected episodes."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, now: datetime) -> None:
        self.connection, self.now = connection, now

    def rows(self, query: str, *parameters: object) -> list[Row]:
        rows = self.table(query, *parameters).to_pylist()
        return [{key: _plain(value) for key, value in row.items()} for row in rows]

    def table(self, query: str, *parameters: object) -> pa.Table:
        return self.connection.sql(query, params=parameters or None).to_arrow_table()


@contextmanager
def open_corpus(catalog: Catalog, filters: Filters, now: datetime) -> Iterator[Corpus]:
    catalog.index.begin(days := catalog.days(filters))
    files = [glob.escape(str(file)) for day in days if (file := catalog.index.file(day))]
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory(prefix="rigd-report-") as spill:
        config: dict[str, Any] = {"memory_limit": MEMORY, "temp_directory": spill, **offline}
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false; SET threads = 2")
            try:
                if files and len(files) == len(days):
                    connection.read_parquet(files, hive_partitioning=False).create_view("indexed")
                else:
                    tables = [ROWS.empty_table(), *map(catalog.index.rows, days)]
                    connection.register("indexed", pa.concat_tables(t.cast(ROWS) for t in tables))
                _select(connection, catalog, filters, now)
                yield Corpus(connection, now)
            except (duckdb.IOException, duckdb.InvalidInputException) as error:
                raise RigdError(
                    f"The index cannot be read ({error}). Delete {catalog.index.folder}."
                ) from error


def _select(
    connection: duckdb.DuckDBPyConnection, catalog: Catalog, filters: Filters, now: datetime
) -> None:
    selected = "FROM indexed"
    if filters.row_tests or catalog.snapshot:
        frozen = [
            *LABEL_COLUMNS,
            "usable",
            "corrections",
        ]  # A snapshot has its own values of these.
        connection.register("chosen", catalog.rows(["id", *frozen], filters))
        labels = ", ".join(f"chosen.{name} AS {name}" for name in frozen)
        selected = f"SELECT indexed.* REPLACE ({labels}) FROM indexed JOIN chosen USING (id)"
    connection.execute(f"CREATE VIEW selected AS {selected}")
    # "The last day" ends with the newest episode, so that Monday's report is about Friday.
    newest = "SELECT coalesce(max(started_s), $1) FROM selected WHERE started_s <= $1"
    (end_s,) = connection.execute(newest, [now.timestamp()]).fetchall()[0]
    connection.execute(f"SET VARIABLE end_s = {float(end_s)}::DOUBLE")
    connection.execute(DETAILS)
    connection.execute(EPISODES)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, DECIMALS) if math.isfinite(value) else None
    return value.isoformat() if hasattr(value, "isoformat") else value
