"""Small awkward tables, and queries over them whose GoogleSQL must give DuckDB's answer.

`python -m parity_fixtures FOLDER` writes the tables as Parquet files, for `duckbq parity --on FOLDER`.
"""

from functools import cache
from pathlib import Path

import duckdb

FOLDER = Path(__file__).parent
CASES = FOLDER / "cases"
REFUSALS = FOLDER / "refusals"


@cache
def tables():
    """Each file in tables/ is a query that makes the table of its name."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    paths = sorted((FOLDER / "tables").glob("*.sql"))
    return {path.stem: connection.sql(path.read_text(encoding="utf-8")).to_arrow_table() for path in paths}


def schemas():
    return {name: table.schema for name, table in tables().items()}
