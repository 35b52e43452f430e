"""Sizes past which a query is refused at once."""

from transpiler.errors import TranspilationError

QUERY_CHARACTERS = 1_000_000
"""For the DuckDB SQL and for the GoogleSQL, where it is BigQuery's own limit."""
NESTING = 260
"""Levels of expressions and subqueries. A chain such as a + b + c takes one for each term."""
EXPRESSIONS = 200_000
"""Expression nodes, once DuckDB has copied aliases, macro arguments and BETWEEN operands into place."""
COLUMNS = 10_000
"""Of one SELECT, which is BigQuery's own limit."""
STEPS = 100_000
"""Relations, where those of a CTE count again for each reference, as BigQuery runs them."""
CONSTANT_VALUES = 500_000
CONSTANT_BYTES = 10_000_000
"""For all computed constants and list parameters together. A request to BigQuery holds no more."""
DUCKDB_SECONDS = 2
"""To compute one constant. Ctrl-C and a timeout wait for that."""
DUCKDB_MEGABYTES = 256
SERIES_ROWS = 250_000_000


def too_large(what: str) -> TranspilationError:
    reason = f"The query has more than {what}."
    return TranspilationError("QueryTooLarge", reason, hint="split it into smaller queries", final=True)
