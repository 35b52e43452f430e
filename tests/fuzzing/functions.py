"""Every function and cast over awkward values, against plain DuckDB: python -m tests.fuzzing.functions [NAME...].

DuckDB's own catalog gives the signatures. Rows on which DuckDB raises are left out, and a row on which the GoogleSQL
raises is counted as loud, so that only a different answer, or SQL that runs on no row, is a fault.
"""

import re
import sys
from functools import cache
from itertools import islice, product

import duckdb
import pyarrow as pa

import gateway
from gateway.core.text import sql_text
from tests.fuzzing.awkward import CONSTANTS, VALUES
from tests.fuzzing.comparing import FAULTS, answer_of, compare, plain_duckdb
from tests.fuzzing.running import report
from transpiler.functions import FUNCTIONS

_SIDE = max(map(len, VALUES.values())) + 1
_PLACES = 3
_MOST_RETRIES = 12
_GENERIC = ["BIGINT", "DOUBLE", "VARCHAR"]
_STANDS_FOR = {
    "DECIMAL": ["DECIMAL(18,4)", "DECIMAL(38,12)"],
    "TIMESTAMP WITH TIME ZONE": ["TIMESTAMPTZ"],
}
# Their results grow with an argument's value.
_GROWING = {"repeat", "lpad", "rpad", "range", "generate_series", "list_resize", "to_base", "bar"}
_INFIX = ["=", "!=", "<", ">=", "IS DISTINCT FROM"]


def _column(type_, place):
    return re.sub(r"\W+", "_", type_.replace("[]", "s")).lower().strip("_") + f"_{place}"


@cache
def _table():
    """The first two columns of a type give every pair of its values, and the third one wanders."""
    ids = range(_SIDE**2)
    places = [[i % _SIDE for i in ids], [i // _SIDE for i in ids], [(i * 5 + i // _SIDE * 3) % _SIDE for i in ids]]
    texts = {"id": list(ids)}
    for type_, values in VALUES.items():
        options = [None, *values]
        texts |= {
            _column(type_, place): [options[at % len(options)] for at in places[place]] for place in range(_PLACES)
        }
    casts = ", ".join(f"{_column(t, place)}::{t} AS {_column(t, place)}" for t in VALUES for place in range(_PLACES))
    return plain_duckdb({"texts": pa.table(texts)}, "UTC").sql(f"SELECT id, {casts} FROM texts").to_arrow_table()


@cache
def _engines(zone):
    tables = {"awkward": _table()}
    return plain_duckdb(tables, zone), gateway.connect(tables, policy="research", engine="reference", time_zone=zone)


def _operand(type_, place):
    return _column(type_, place % _PLACES) + "::JSON" * (type_ == "JSON")


def _concrete(parameters):
    """The signature with each type that its generic parameters may take."""
    is_generic = any(re.fullmatch(r"(ANY|[A-Z])(\[\])?", each) for each in parameters)
    for generic in [""] if not is_generic else VALUES if parameters == ["ANY"] else _GENERIC:
        named = [re.sub(r"^(ANY|[A-Z])(?=(\[\])?$)", generic, each) for each in parameters]
        for which in (0, -1):
            types = tuple(_STANDS_FOR.get(each, [each])[which] for each in named)
            if all(each in VALUES for each in types):
                yield types


def cases(names=()):
    """Each is a name, a template, the types of its arguments, whether it aggregates, and a zone."""
    found = {}
    catalog = "SELECT function_name, function_type, parameter_types, varargs FROM duckdb_functions() ORDER BY ALL"
    for name, kind, parameters, rest in duckdb.connect().execute(catalog).fetchall():
        function = FUNCTIONS.get(name)
        if not function or function.name != name or not (function.overloads or function.macro) or function.reads_clock:
            continue
        if kind == "macro":
            parameters = ["ANY[]" if name.startswith(("list", "array")) else "ANY"] + ["ANY"] * (len(parameters) - 1)
        for types in (
            _concrete([*parameters, *[rest] * 2 * bool(rest)]) if kind in ("scalar", "aggregate", "macro") else ()
        ):
            slots = ", ".join(["{}"] * len(types))
            order = " ORDER BY id" if kind == "aggregate" and function.order != "ignored" else ""
            if types and name != "error":
                found[name, f'"{name}"({slots}{order})', types, kind == "aggregate"] = None
    for source, target in product(VALUES, repeat=2):
        if source != target:
            found |= dict.fromkeys(
                ("cast", f"{how}({{}} AS {target})", (source,), False) for how in ("CAST", "TRY_CAST")
            )
    found |= dict.fromkeys((each, f"({{}} {each} {{}})", (type_, type_), False) for each in _INFIX for type_ in VALUES)
    for case in found:
        if not names or case[0] in names:
            is_zoned = "TIMESTAMPTZ" in case[2] or "TIMESTAMPTZ" in case[1] or "timestamptz" in case[0]
            yield from ((*case, zone) for zone in ["UTC", "America/New_York"][: 1 + is_zoned])


def check(case):
    """With columns for arguments, and then with constants in their turn."""
    name, template, types, aggregates, zone = case
    columns = [_operand(type_, place) for place, type_ in enumerate(types)]
    if name in _GROWING:
        columns = [
            f"({each} % 50)::{type_}" if type_ in ("INTEGER", "BIGINT") else each
            for each, type_ in zip(columns, types, strict=True)
        ]
        if "INTERVAL" in types:
            return name, "", "skipped", ""
    results = [_check(template.format(*columns), types[:2], aggregates, zone)]
    for place, type_ in enumerate(types if len(types) > 1 else ()):
        is_needed = results[0][1] == "refused"
        varying = [None if at == place else each for at, each in enumerate(types[:2])]
        for value in islice(CONSTANTS.get(type_, ()), None if is_needed else 3 * bool(place)):
            operands = [*columns[:place], f"{sql_text(value)}::{type_}", *columns[place + 1 :]]
            results.append(_check(template.format(*operands), varying, aggregates, zone))
    ranking = [*FAULTS, "loud", "same", "unjudged", "refused", "skipped"]
    sql, outcome, detail = min(results, key=lambda result: ranking.index(result[1]))
    return name, f"/* {zone} */ {sql}", outcome, detail


def _check(call, varying, aggregates, zone):
    """`varying` has the types of the first two arguments, and None for a constant."""
    plain, connection = _engines(zone)
    first, second = (len(VALUES.get(type_, ())) + 1 for type_ in [*varying, None][:2])
    rows = f"(FROM awkward WHERE id % {_SIDE} < {first} AND id < {second * _SIDE})"
    key = f"(id % {_SIDE} // 3 + id // {_SIDE} // 2 * 9)" if aggregates else "id"

    def query(keys):
        marks = "".join("01"[at in keys] for at in range(max(keys) + 1))  # quicker than a long IN
        return (
            f"SELECT {key}, {call} FROM {rows} WHERE substr('{marks}', {key} + 1, 1) = '1'" + " GROUP BY 1" * aggregates
        )

    if aggregates:
        keys = [at for (at,) in plain.sql(f"SELECT DISTINCT {key} FROM {rows} ORDER BY 1").fetchall()]
        answered = keys if answer_of(plain, query(keys)) else [at for at in keys if answer_of(plain, query([at]))]
    else:
        found = answer_of(plain, f"SELECT id FROM {rows} WHERE TRY([{call} IS NULL]) IS NOT NULL")
        answered = found["id"].to_pylist() if found else []
    pending, outcomes = [answered] * bool(answered), {}
    for _ in range(_MOST_RETRIES):
        if not pending:
            break
        ids = pending.pop(0)
        sql = query(set(ids))
        if (wanted := answer_of(plain, sql)) is None:
            continue
        outcome, detail = compare(wanted, lambda sql=sql: connection.query(sql).to_arrow())
        outcomes.setdefault(outcome, detail)
        if outcome in ("invalid", "loud") and len(ids) > 1:
            pending += [ids[: len(ids) // 2], ids[len(ids) // 2 :]]
    if "invalid" in outcomes and not re.search(
        r"\[at \d+:\d+\]", outcomes["invalid"]
    ):  # it was valid, and a value raised
        outcomes["loud"] = outcomes.pop("invalid")
    outcome = next((each for each in (*FAULTS, "loud", "same", "unjudged", "refused") if each in outcomes), "skipped")
    return call, outcome, outcomes.get(outcome, "")


if __name__ == "__main__":
    sys.exit(report(check, list(cases(sys.argv[1:])), shown=("loud", "unjudged")))
