"""Every function and cast over awkward values, against plain DuckDB: python -m tests.fuzzing.functions [NAME...].

DuckDB's own catalog gives the signatures. Rows on which DuckDB raises are left out, and a row on which the GoogleSQL
raises is counted as loud, so that only a different answer, or SQL that runs on no row, is a fault.
"""

import re
import sys
from functools import cache
from itertools import islice, product

import duckdb

import gateway
from gateway.core.text import sql_text
from tests.fuzzing.awkward import CONSTANTS, EXTREMES, VALUES
from tests.fuzzing.comparing import FAULTS, answer_of, compare, plain_duckdb
from tests.fuzzing.running import report
from transpiler.functions import FUNCTIONS

_SIDE = max(map(len, VALUES.values())) + 1
_MOST_TRIES = 6
_GENERIC = ["BIGINT", "DOUBLE", "VARCHAR"]
_STANDS_FOR = {
    "DECIMAL": ["DECIMAL(18,4)", "DECIMAL(38,12)"],
    "TIMESTAMP WITH TIME ZONE": ["TIMESTAMPTZ"],
}
# Their results grow with an argument's value.
_GROWING = {"repeat", "lpad", "rpad", "range", "generate_series", "list_resize", "to_base", "bar"}
_INFIX = ["=", "!=", "<", ">=", "IS DISTINCT FROM"]


def _table_name(type_):
    return "of_" + re.sub(r"\W+", "_", type_.replace("[]", "s")).lower().strip("_")


@cache
def _tables():
    """One for each type: `i` numbers its values `v`, of which the first is NULL."""
    plain, tables = plain_duckdb({}, "UTC"), {}
    for type_, values in VALUES.items():
        sql = f"SELECT unnest(range(len($1))) AS i, unnest($1)::{type_} AS v"
        tables[_table_name(type_)] = plain.sql(sql, params=[[None, *values]]).to_arrow_table()
    return tables


@cache
def _engines(zone):
    connection = gateway.connect(_tables(), policy="research", engine="reference", time_zone=zone)
    return plain_duckdb(_tables(), zone), connection


def _rows(types):
    """Every pair of values for the first two arguments. Those for later ones wander."""
    sources, names = [], [f"t{place}" for place in types]
    for name, (place, type_) in zip(names, types.items(), strict=True):
        if len(sources) < 2:
            sources.append(f"{'CROSS JOIN ' * len(sources)}{_table_name(type_)} {name}")
        else:
            wandering = f"({names[0]}.i * {place + 3} + {names[1]}.i * 3) % {len(VALUES[type_]) + 1}"
            sources.append(f"JOIN {_table_name(type_)} {name} ON {name}.i = {wandering}")
    key = f"{names[0]}.i" + f" + {names[1]}.i * {_SIDE}" if names[1:] else f"{names[0]}.i"
    extremes = [
        f"{name}.i > {len(VALUES[type_]) - EXTREMES.get(type_, 0)}"
        for name, type_ in zip(names, types.values(), strict=True)
    ]
    columns = ", ".join(f"t{place}.v{'::JSON' * (type_ == 'JSON')} AS x{place}" for place, type_ in types.items())
    return f"(SELECT {key} AS id, {' OR '.join(extremes)} AS is_extreme, {columns} FROM {' '.join(sources)})"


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
    columns = [f"x{place}" for place in range(len(types))]
    if name.startswith("arg_") and len(types) == 3:  # DuckDB lists ties in the order of its heap
        columns[1] = "id * 7 % 701"
    if name.startswith(("corr", "covar_", "regr_")):  # across hundreds of digits, rounding decides these
        columns = [f"CASE WHEN abs({each}) < 1e6 THEN {each} END" for each in columns]
    if name in _GROWING:
        columns = [
            f"({each} % 50)::{type_}" if type_ in ("INTEGER", "BIGINT") else each
            for each, type_ in zip(columns, types, strict=True)
        ]
        if "INTERVAL" in types:
            return name, "", "skipped", ""
    results = [_check(template.format(*columns), dict(enumerate(types)), aggregates, zone)]
    for place, type_ in enumerate(types if len(types) > 1 else ()):
        is_needed = results[0][1] == "refused"
        varying = {at: each for at, each in enumerate(types) if at != place}
        for value in islice(CONSTANTS.get(type_, ()), None if is_needed else 2 * bool(place)):
            operands = [*columns[:place], f"{sql_text(value)}::{type_}", *columns[place + 1 :]]
            results.append(_check(template.format(*operands), varying, aggregates, zone))
    ranking = [*FAULTS, "loud", "same", "unjudged", "refused", "skipped"]
    sql, outcome, detail = min(results, key=lambda result: ranking.index(result[1]))
    return name, f"/* {', '.join(types)} in {zone} */ {sql}", outcome, detail


def _check(call, varying, aggregates, zone):
    """`varying` has the type of each argument that is no constant, by its place."""
    plain, connection = _engines(zone)
    rows = _rows(varying)
    key = f"(id % {_SIDE} // 3 + id // {_SIDE} // 2 * 9)" if aggregates else "id"

    def query(keys):
        marks = "".join("01"[at in keys] for at in range(max(keys) + 1))  # quicker than a long IN
        return (
            f"SELECT {key}, {call} FROM {rows} WHERE substr('{marks}', {key} + 1, 1) = '1'" + " GROUP BY 1" * aggregates
        )

    has_answer = "true" if aggregates else f"TRY([{call} IS NULL]) IS NOT NULL"
    found = answer_of(plain, f"SELECT {key}, bool_or(is_extreme) FROM {rows} WHERE {has_answer} GROUP BY 1 ORDER BY 1")
    is_extreme = dict(zip(*found.to_pydict().values(), strict=True)) if found else {}
    if aggregates and is_extreme and not answer_of(plain, query(is_extreme)):
        is_extreme = {at: flag for at, flag in is_extreme.items() if answer_of(plain, query([at]))}
    pending, outcomes = [list(is_extreme)] * bool(is_extreme), {}
    for _ in range(_MOST_TRIES):
        if not pending:
            break
        ids = pending.pop(0)
        sql = query(set(ids))
        if (wanted := answer_of(plain, sql)) is None:
            continue
        outcome, detail = compare(wanted, lambda sql=sql: connection.query(sql).to_arrow())
        outcomes.setdefault(outcome, detail + " (an extreme value)" * all(is_extreme[at] for at in ids))
        if outcome in ("invalid", "loud") and len(ids) > 1:
            ordinary = [at for at in ids if not is_extreme[at]]
            if ordinary and ordinary != ids:
                pending += [ordinary, [at for at in ids if is_extreme[at]]]
                outcomes.clear()
            elif ordinary:
                pending += [ids[: len(ids) // 2], ids[len(ids) // 2 :]]
    if "invalid" in outcomes and not re.search(
        r"\[at \d+:\d+\]", outcomes["invalid"]
    ):  # it was valid, and a value raised
        outcomes["loud"] = outcomes.pop("invalid")
    outcome = next((each for each in (*FAULTS, "loud", "same", "unjudged", "refused") if each in outcomes), "skipped")
    return call, outcome, outcomes.get(outcome, "")


if __name__ == "__main__":
    sys.exit(report(check, list(cases(sys.argv[1:])), shown=("loud", "unjudged")))
