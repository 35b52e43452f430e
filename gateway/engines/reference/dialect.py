"""Holds the reference engine, which accepts more, to what BigQuery accepts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from zetasql.wasi._pb2.zetasql.public import options_pb2

from gateway.core.errors import QueryFailedError
from gateway.core.googlesql import without_literals

_FEATURES = {
    "types": "BIGNUMERIC_TYPE CIVIL_TIME DECIMAL_ALIAS ENFORCE_MICROS_MODE_IN_INTERVAL_TYPE INTERVAL_TYPE JSON_TYPE "
    "NUMERIC_TYPE RANGE_TYPE",
    "queries": "ALLOW_CONSECUTIVE_ON ALLOW_DASHES_IN_TABLE_NAME BY_NAME CORRESPONDING CORRESPONDING_FULL "
    "NULLS_FIRST_LAST_IN_ORDER_BY PIVOT QUALIFY SELECT_STAR_EXCEPT_REPLACE SINGLE_TABLE_NAME_ARRAY_PATH TABLESAMPLE "
    "UNPIVOT WITH_ON_SUBQUERY WITH_RECURSIVE",
    "grouping": "GROUPING_BUILTIN GROUPING_SETS GROUP_BY_ALL GROUP_BY_ARRAY GROUP_BY_ROLLUP GROUP_BY_STRUCT",
    "aggregates": "ANALYTIC_FUNCTIONS HAVING_IN_AGGREGATE LIMIT_IN_AGGREGATE NULL_HANDLING_MODIFIER_IN_AGGREGATE "
    "NULL_HANDLING_MODIFIER_IN_ANALYTIC ORDER_BY_IN_AGGREGATE",
    "expressions": "BARE_ARRAY_ACCESS FORMAT_IN_CAST IS_DISTINCT LIKE_ANY_SOME_ALL NAMED_ARGUMENTS SAFE_FUNCTION_CALL "
    "STRUCT_POSITIONAL_ACCESSOR TYPEOF_FUNCTION WITH_EXPRESSION",
    "numbers": "CBRT_FUNCTIONS INVERSE_TRIG_FUNCTIONS ROUND_WITH_ROUNDING_MODE",
    "text": "ADDITIONAL_STRING_FUNCTIONS ALIASES_FOR_STRING_AND_DATE_FUNCTIONS ALLOW_REGEXP_EXTRACT_OPTIONALS "
    "CONCAT_MIXED_TYPES",
    "time": "DATE_ARITHMETICS DATE_TIME_CONSTRUCTORS EXTENDED_DATE_TIME_SIGNATURES TIME_BUCKET_FUNCTIONS "
    "WEEK_WITH_WEEKDAY",
    "json": "JSON_ARRAY_FUNCTIONS JSON_CONSTRUCTOR_FUNCTIONS JSON_KEYS_FUNCTION JSON_LAX_VALUE_EXTRACTION_FUNCTIONS "
    "JSON_MUTATOR_FUNCTIONS JSON_VALUE_EXTRACTION_FUNCTIONS",
}
LANGUAGE = {
    "product_mode": options_pb2.PRODUCT_EXTERNAL,
    "reserved_keywords": ["QUALIFY"],
    "enabled_language_features": [f"FEATURE_{name}" for group in _FEATURES.values() for name in group.split()],
}

DEFAULT_TIME_ZONE = "UTC"
"""A project's setting, whatever the session's zone is. No emitted SQL may depend on it."""
MAX_QUERY_CHARACTERS = 1024 * 1024
_ILLEGAL_NAME = re.compile(r"""[!"$()*,./;?@\[\\\]^`{}~]|^_(?:TABLE_|FILE_|PARTITION)|.{301}""", re.IGNORECASE)
_MISSING_SYNTAX = re.compile(r"\b(?:EXCEPT|INTERSECT)\s+ALL\b|\(\s*WITH\s+RECURSIVE\b", re.IGNORECASE)


def check_text(sql: str) -> None:
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise QueryFailedError(f"BigQuery takes {MAX_QUERY_CHARACTERS:,} characters of SQL, not {len(sql):,}.")
    if found := _MISSING_SYNTAX.search(without_literals(sql)):
        raise QueryFailedError(f"BigQuery does not accept {found[0]}.")


def result_names(names: Iterable[str]) -> list[str]:
    """As BigQuery names a result's columns."""
    named: list[str] = []
    unnamed = 0
    for name in names:
        if not name or name.startswith("$"):
            name, unnamed = f"f{unnamed}_", unnamed + 1
        elif _ILLEGAL_NAME.search(name):
            raise QueryFailedError(f"BigQuery does not accept the column name {name!r}.")
        named.append(name)
    return named
