"""Typed expression templates. `{int}` stands for any expression of that type, and `{T}` for one type throughout.

`real` is a float that both engines compute bit for bit, so it can be compared, rounded and grouped by.
`rough` agrees only to 1e-9, so it appears in results alone.
"""

TYPES = ["int", "real", "decimal", "text", "bool", "date", "moment"]

TABLES = {
    "fills": {"id": "int", "ts": "moment", "symbol": "text", "price": "decimal", "qty": "int", "side": "text"},
    "quotes": {"seq": "int", "ts": "moment", "symbol": "text", "bid": "real", "ask": "real", "bid_size": "int"},
    "products": {"symbol": "text", "sector": "text", "tick": "decimal", "listed": "date", "active": "bool"},
    "days": {"day": "date", "symbol": "text", "close": "real", "volume": "int", "book.bid": "real", "tags[1]": "text"},
    "numbers": {"id": "int", "x": "real", "n": "int", "d": "decimal", "flag": "bool"},
    "signals": {
        "id": "int", "seen": "moment", "@clock::TIMESTAMPTZ": "moment", "weight": "real", "lots": "int", "symbol": "text",
        "@side::VARCHAR": "text", "live": "bool", "hour(@held)": "int", "(@seen + @held)": "moment", "@seen::DATE": "date",
    },
    "ladders": {
        "id": "int", "levels[2]": "int", "venues[-1]": "text", "len(@levels)": "int", "list_sum(@levels)": "int",
        "list_transform(@levels, lambda x: greatest(x, 2))[2]": "int", "list_count(list_filter(@levels, lambda x: x IS NULL OR x > 1))": "int",
        "list_contains(@levels, 1)": "bool", "list_has_all(@venues, ['B'])": "bool", "array_to_string(@venues, '/')": "text",
        "list_transform(@venues, lambda x: concat(x, '.'))::VARCHAR": "text", "list_sort(@levels)[1]": "int",
    },
}  # fmt: skip
"""A column may be an expression, in which `@` stands for the table."""
KEYS = {
    "signals": "id",
    "ladders": "id",
    "fills": "id",
    "quotes": "seq",
    "products": "symbol",
    "days": "day::VARCHAR || symbol",
    "numbers": "id",
}

LITERALS = {
    "int": ["0", "1", "2", "(-3)", "7", "25", "NULL::BIGINT"],
    "real": [
        "0::DOUBLE",
        "0.5::DOUBLE",
        "(-2)::DOUBLE",
        "102.25::DOUBLE",
        "'nan'::DOUBLE",
        "'inf'::DOUBLE",
        "NULL::DOUBLE",
    ],
    "decimal": ["0.0", "0.25", "(-1.5)", "98.625", "NULL::DECIMAL(6, 2)"],
    "text": ["''", "'ES'", "'B'", "'ü'", "'a\\b'", "'%'", "' x '", "NULL::VARCHAR"],
    "bool": ["true", "false", "NULL::BOOLEAN"],
    "date": ["DATE '2026-02-01'", "DATE '2026-03-08'", "DATE '1999-12-31'", "NULL::DATE"],
    "moment": ["TIMESTAMPTZ '2026-03-08 07:00:00+00'", "TIMESTAMPTZ '2026-03-08 19:30:00.5+00'", "NULL::TIMESTAMPTZ"],
}

ANY_TYPE = [
    "CASE WHEN {bool} THEN {T} ELSE {T} END",
    "CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END",
    "coalesce({T}, {T})",
    "nullif({T}, {T})",
    "greatest({T}, {T})",
    "least({T}, {T}, {T})",
    "[{T}, {T}][{int} % 3]",
    "{{'a': {T}, 'b': {int}}}.a",
]
EXPRESSIONS = {
    "int": [
        "({int} + {int})", "({int} - {int})", "({int}::BIGINT * ({int} % 100))", "(- {int})", "abs({int})", "({int} // 3)",
        "({int} % 4)", "({int} // nullif({int}, 0))", "({int}::BIGINT & 6)", "({int}::BIGINT >> 1)", "sign({real})",
        "round({int}, -1)", "{bool}::INTEGER", "{decimal}::BIGINT", "TRY_CAST({real} AS INTEGER)", "length({text})",
        "strpos({text}, {text})", "TRY_CAST({text} AS BIGINT)", "year({date})", "dayofweek({date})", "hour({moment})",
        "({date} - {date})", "date_diff('hour', {moment}, {moment})", "week({date})", "len(string_split({text}, 'S'))",
        "list_position([{T}, {T}], {T})", "TRY_CAST({int} AS TINYINT)", "TRY_CAST({decimal} AS UINTEGER)::BIGINT", "{int}::HUGEINT",
        "TRY_CAST({int} AS UBIGINT)::HUGEINT", "({int}::DECIMAL(25, 2) - {int}::DECIMAL(26, 3))::BIGINT", "TRY_CAST({real}::FLOAT AS BIGINT)",
    ],
    "real": [
        "({real} + {real})", "({real} - {decimal})", "({real} * {int})", "({real} / {real})", "({int} / {int})",
        "({decimal} / {int})", "(- {real})", "abs({real})", "floor({real})", "round({real}, 1)", "round({real})",
        "sqrt({real})", "{decimal}::DOUBLE", "({real} % 0.75)", "epoch({moment})", "{int}::FLOAT::DOUBLE", "{real}::FLOAT::DOUBLE",
        "({int}::DOUBLE - {bool}::DOUBLE)", "{int}::DECIMAL(20, 0)::DOUBLE",
    ],
    "decimal": [
        "({decimal} + {decimal})", "({decimal} - {int})", "({decimal} * {decimal})::DECIMAL(30, 6)", "round({decimal}, 1)",
        "abs({decimal})", "ceil({decimal})", "({decimal} % 0.7)", "TRY_CAST({real} AS DECIMAL(12, 2))",
        "{int}::DECIMAL(24, 1)", "({int} * 0.1)", "({int}::DECIMAL(18, 2) - {int}::DECIMAL(18, 2))",
        "({bool}::DECIMAL(4, 1) + {int}::HUGEINT::DECIMAL(30, 1))", "({decimal}::DECIMAL(38, 12) + {int}::DECIMAL(20, 0)::DECIMAL(22, 1))",
        "TRY_CAST({decimal} AS DECIMAL(5, 1))", "round({int}::DECIMAL(25, 2) + {decimal})",
    ],
    "text": [
        "({text} || {text})", "concat({text}, {int})", "concat_ws('/', {text}, {text})", "upper({text})", "lower({text})",
        "substr({text}, {int} % 4, 2)", "left({text}, {int} % 3)", "trim({text})", "replace({text}, {text}, 'z')",
        "lpad({text}, 4, '*')", "{int}::VARCHAR", "{decimal}::VARCHAR", "{bool}::VARCHAR", "{date}::VARCHAR",
        "regexp_extract({text}, '[A-Z]+')", "regexp_replace({text}, '(.)(.)', '\\2\\1', 'g')", "split_part({text}, 'S', 1)",
        "strftime({moment}, '%H:%M')", "monthname({date})", "md5({text})",
    ],
    "bool": [
        "({T} = {T})", "({T} <> {T})", "({T} < {T})", "({T} >= {T})", "({T} > {T})", "({T} <= {T})", "({int} < {real})",
        "({decimal} >= {int})", "({T} IS NULL)", "({T} IS NOT DISTINCT FROM {T})", "({T} BETWEEN {T} AND {T})",
        "({T} IN ({T}, {T}))", "({T} NOT IN ({T}, {T}))", "({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})",
        "({bool} IS NOT TRUE)", "({text} LIKE '%S')", "({text} ILIKE 'z_r%')", "contains({text}, {text})", "isnan({real})",
        "({date} < {moment})", "(({int}, {T}) < ({int}, {T}))",
    ],
    "date": ["({date} + ({int} % 40)::INTEGER)", "{moment}::DATE", "last_day({date})", "date_trunc('month', {date})::DATE"],
    "moment": [
        "({moment} + INTERVAL 90 MINUTE)", "({moment} - INTERVAL ({int} % 9) DAY)", "({moment} + INTERVAL 1 MONTH)",
        "date_trunc('hour', {moment})", "date_trunc('week', {moment})", "time_bucket(INTERVAL 7 HOUR, {moment})",
        "{date}::TIMESTAMPTZ",
    ],
    "rough": ["ln({real})", "exp({real} / 50)", "pow({real}, {int} % 3)", "atan({real})", "log2({int})", "cbrt({real})"],
}  # fmt: skip

# `{order}` is a total order of the input.
AGGREGATES = {
    "any": ["min({T})", "max({T})", "arg_max({T}, {key})", "quantile_disc({T}, 0.3)", "arg_min_null({T}, {key})"],
    "int": ["count(*)", "count({T})", "count(DISTINCT {T})", "sum({int})", "sum(DISTINCT {int})", "count_if({bool})", "bit_or(({int} % 100)::TINYINT)"],
    "decimal": ["sum({decimal})", "median({decimal}::DECIMAL(18, 3))", "mad({decimal}::DECIMAL(18, 3))"],
    "bool": ["bool_and({bool})", "bool_or({bool})"],
    "rough": [
        "avg({int})", "avg({decimal})", "median({int})", "stddev({int} % 1000)", "var_pop({int} % 1000)",
        "sum(atan({real}))", "avg(atan({real}))", "corr({int} % 50, {int} % 50)", "regr_slope({int} % 50, {int} % 50)",
        "quantile_cont({decimal}::DOUBLE, 0.25)", "entropy({T})", "kurtosis({int} % 50)", "skewness(DISTINCT {int} % 50)", "mad(atan({real}))",
        "product({int} % 5 + 0.5)", "quantile_cont({int} % 1000, 0.9)",
    ],
}  # fmt: skip
ORDERED_AGGREGATES = {
    "any": [
        "first({T} ORDER BY {order})",
        "last({T} ORDER BY {order})",
        "any_value({T} ORDER BY {order})",
        "mode({T} ORDER BY {order})",
    ],
    "text": ["string_agg({text}, '|' ORDER BY {order})"],
}
RANKINGS = ["rank()", "dense_rank()"]
NUMBERINGS = ["row_number()", "ntile(3)"]
SHIFTS = ["lag({T})", "lead({T}, 2)", "lag({T}, 1, {T})", "lag({T} IGNORE NULLS)", "lead({T}, 2 IGNORE NULLS)"]
NAVIGATIONS = ["first_value({T})", "last_value({T} IGNORE NULLS)", "nth_value({T}, 2)", "last_value({T})"]
STARTS = ["UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW"]
SPANS = ["INTERVAL 90 MINUTE", "INTERVAL 1 DAY", "INTERVAL 3 DAY", "INTERVAL 1 MONTH"]
ENDS = ["CURRENT ROW", "2 FOLLOWING", "UNBOUNDED FOLLOWING"]
DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
