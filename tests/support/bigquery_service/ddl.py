"""The table that a CREATE TABLE describes."""

import re

from tests.support.bigquery_service import text
from tests.support.bigquery_service.errors import ApiError

MOST_PARTITIONS = 4000  # that one job may write


def columns(declarations):
    return [_column(*text.parts(r"(`[^`]*`|\w+) (.*)", each)) for each in _members(declarations)]


def layout(partition, cluster, options, fields, evaluate):
    """The keys of the table's resource. `evaluate` gives the value of a constant expression."""
    resource = _partitioning(partition.replace("`", ""), fields) if partition else {}
    if cluster:
        resource["clustering"] = {"fields": [each.strip("`") for each in text.split(",", cluster)]}
    for option in text.split(",", options or ""):
        name, value = text.parts(r"(\w+)\s*=(.*)", option)
        if name == "expiration_timestamp":
            resource["expirationTime"] = str(evaluate(f"UNIX_MILLIS({value})"))
        elif name == "labels":
            resource["labels"] = dict(pair.values() for pair in evaluate(value))
        else:
            resource[{"require_partition_filter": "requirePartitionFilter"}.get(name, name)] = evaluate(value)
    return resource


def _members(declarations):
    """Splits at the commas outside parentheses and angle brackets."""
    members = []
    for piece in text.split(",", declarations):
        if members and members[-1].count("<") > members[-1].count(">"):
            members[-1] += f", {piece}"
        else:
            members.append(piece)
    return members


def _column(name, declared):
    field = {"name": name.strip("`"), "mode": "NULLABLE"}
    if found := text.parts("(.*) NOT NULL", declared):
        return _column(name, found[0]) | {"mode": "REQUIRED"}
    kind, inside, digits = text.parts(r"(\w+)(?:<(.*)>)?(?:\((.*)\))?", declared)
    match kind.upper():
        case "ARRAY":
            return _column(name, inside) | {"mode": "REPEATED"}
        case "STRUCT":
            return field | {"type": "RECORD", "fields": columns(inside)}
        case "RANGE":
            return field | {"type": "RANGE", "rangeElementType": {"type": inside}}
        case plain:
            return (
                field | {"type": plain} | dict(zip(("precision", "scale"), text.split(",", digits or ""), strict=False))
            )


def _partitioning(expression, fields):
    kinds = {each["name"].lower(): each["type"] for each in fields}
    if expression.upper() in ("_PARTITIONDATE", "DATE(_PARTITIONTIME)"):
        return {"timePartitioning": {"type": "DAY"}}
    if found := re.fullmatch(r"RANGE_BUCKET\((.+), GENERATE_ARRAY\((.+), (.+), (.+)\)\)", expression):
        bounds = dict(zip(("start", "end", "interval"), found.groups()[1:], strict=True))
        return {"rangePartitioning": {"field": found[1], "range": bounds}}
    for pattern, allowed in {
        r"([^(]+)()": ["DATE"],
        r"DATE\((.+)\)()": ["TIMESTAMP", "DATETIME"],
        r"DATE_TRUNC\((.+), (MONTH|YEAR)\)": ["DATE"],
        r"DATETIME_TRUNC\((.+), (HOUR|DAY|MONTH|YEAR)\)": ["DATETIME"],
        r"TIMESTAMP_TRUNC\((.+), (HOUR|DAY|MONTH|YEAR)\)": ["TIMESTAMP"],
    }.items():
        if (found := re.fullmatch(pattern, expression)) and kinds.get(found[1].lower()) in allowed:
            return {"timePartitioning": {"type": found[2] or "DAY", "field": found[1]}}
    raise ApiError(f"PARTITION BY expression must be a DATE column or a supported function of one, not {expression}")
