"""Compares an engine's answer with plain DuckDB's, which shares no code with the product."""

import duckdb
import pyarrow as pa

import gateway
from gateway.parity.rows import pair, rows_of, same_rows

FAULTS = ("different", "invalid", "crashed")


def plain_duckdb(tables, zone):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.execute(f"SET TimeZone = '{zone}'")
    for name, table in tables.items():
        connection.register("source", table)
        connection.execute(f"CREATE TABLE {name} AS FROM source")
    return connection


def answer_of(plain, sql):
    """None if DuckDB has no answer."""
    try:
        return plain.sql(sql).to_arrow_table()
    except (duckdb.Error, pa.ArrowException):
        return None


def compare(wanted, run, *, ordered=False):
    """The outcome of `run()`, and its detail."""
    try:
        got = run()
    except gateway.TranspilationError as error:
        return "crashed" if error.construct == "InternalError" else "refused", f"{error} {error.__cause__ or ''}"
    except (gateway.UnsupportedError, gateway.QueryTimeoutError) as error:
        return "unjudged", str(error)
    except gateway.QueryFailedError as error:
        return "loud" if "cannot give DuckDB's answer" in str(error) else "invalid", str(error)
    if got.schema.types != wanted.schema.types:
        return "different", f"types {got.schema.types}, not {wanted.schema.types}"
    expected, rows = rows_of(wanted), rows_of(got)
    if not same_rows(expected, rows):
        partners = pair(expected, rows)
        extra = sorted((row for row, partner in zip(rows, partners, strict=True) if partner is None), key=repr)
        missing = sorted((expected[at] for at in set(range(len(expected))) - set(partners)), key=repr)
        return "different", f"{len(extra)} rows such as {extra[:2]}, not {len(missing)} such as {missing[:2]}"
    if ordered and not all(same_rows([a], [b]) for a, b in zip(expected, rows, strict=True)):
        return "different", "the order of the rows"
    return "same", ""
