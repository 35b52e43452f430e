"""The validation rules: one DuckDB query over the staged tables `nodes`, `edges` and `properties`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gateway.checks.graph.resolved import ResolvedGraph, properties_by_name
from gateway.text import sql_text

# The calendar is a pattern because the engines' casts each accept other spellings.
_DAY = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"|(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29)"
)
_HOUR = r"(?:[01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}:[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?"
_TIMESTAMP_TEXT = rf"{_DAY}[T ]{_CLOCK}(?:Z|[+-]{_HOUR}:?[0-5]\d)?"
_AWARE_DATETIME = rf"{_DAY} {_CLOCK}[+-][\d:.]+"
_FLOAT_TEXT = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity))"
_LARGEST_ROUNDING_TO_A_DOUBLE = 2**1024 - 2**970 - 1


def _magnitude_at_most(text: str, limit: int) -> str:
    digits, width = f"ltrim({text}, '+-0')", len(str(limit))
    return f"(length({digits}) < {width} OR (length({digits}) = {width} AND {digits} <= '{limit}'))"


def _fits_int64(text: str) -> str:
    return f"""CASE WHEN length({text}) < 19 THEN true
        WHEN left({text}, 1) = '-' THEN {_magnitude_at_most(text, 2**63)}
        ELSE {_magnitude_at_most(text, 2**63 - 1)} END"""


def _is_date(text: str) -> str:
    return f"(regexp_full_match({text}, '{_DAY}') AND {text} >= '0001')"


def _is_timestamp(text: str, pattern: str) -> str:
    """Well formed, and not pushed by its offset out of years 1 to 9999."""
    clock = f"CAST(substr({text}, 12, 2) || substr({text}, 15, 2) AS BIGINT)"
    offset = rf"CAST('0' || replace(regexp_extract({text}, ':\d\d[.\d]*[+-](\d\d:?\d\d)', 1), ':', '') AS BIGINT)"
    # As HHMM numbers, a clock and an offset reach midnight when they sum to 2360.
    return f"""CASE WHEN NOT regexp_full_match({text}, '{pattern}') THEN false
        WHEN {text} > '0002' AND {text} < '9999' THEN true
        WHEN left({text}, 10) = '0001-01-01' AND contains({text}, '+') THEN {clock} >= {offset}
        WHEN left({text}, 10) = '9999-12-31' AND NOT contains({text}, '+') THEN {clock} + {offset} < 2360
        ELSE {text} >= '0001' END"""


def _id_parts(node_id: str) -> str:
    """An id is `session:entity:key=value,key=value`. With fewer than two colons it has neither part."""
    rest = f"substr({node_id}, strpos({node_id}, ':') + 1)"
    return f"""CASE WHEN strpos({rest}, ':') > 0 THEN split_part({node_id}, ':', 2) END AS id_entity,
        CASE WHEN strpos({rest}, ':') > 0 THEN ',' || substr({rest}, strpos({rest}, ':') + 1) END AS id_keys"""


# What follows the key's last `,name=` in the id.
_KEY_TAIL = "CASE WHEN contains(id_keys, marker) THEN split_part(id_keys, marker, -1) END"

_RULES = f"""
identified AS (
    SELECT graph, node_id, min(ordinal) AS first_ordinal, count(*) AS copies, arg_min(entity_name, ordinal) AS entity_name
    FROM nodes WHERE node_id <> '' GROUP BY graph, node_id
),
duplicate_findings AS (
    SELECT n.graph, min(n.ordinal) AS ordinal, n.node_id
    FROM nodes n JOIN identified i ON i.graph = n.graph AND i.node_id = n.node_id
    WHERE i.copies > 1 AND n.ordinal > i.first_ordinal
    GROUP BY n.graph, n.node_id
),
key_values AS (
    SELECT p.graph, p.ordinal, d.key_number,
        arg_max(CASE WHEN p.kind = 'null' THEN '' ELSE p.text END, p.slot) AS last_text,
        min(p.text) <> max(p.text) AS conflicting
    FROM properties p JOIN spec_properties d ON NOT d.of_edge AND d.element = p.element AND d.name = p.name
    WHERE NOT p.of_edge AND d.key_number IS NOT NULL
    GROUP BY p.graph, p.ordinal, d.key_number
),
node_facts AS (
    SELECT n.*, c.slot, c.key_column, k.last_text, k.conflicting, split_part({_KEY_TAIL}, ',', 1) AS id_text
    FROM (SELECT *, {_id_parts("node_id")} FROM nodes) n
    LEFT JOIN spec_entities c ON c.entity = n.entity_name
    LEFT JOIN key_values k ON k.graph = n.graph AND k.ordinal = n.ordinal AND k.key_number = c.key_number
),
node_findings AS (
    SELECT *, CASE
        WHEN slot IS NULL THEN 'unknown_entity'
        WHEN key_column IS NULL THEN CASE
            WHEN node_id = '' THEN 'empty_node_id'
            WHEN id_entity <> entity_name THEN 'id_names_other_entity' END
        WHEN coalesce(last_text, '') = '' THEN 'missing_key'
        WHEN conflicting THEN 'conflicting_key'
        WHEN id_text <> last_text THEN 'id_holds_other_key' END AS rule
    FROM node_facts
),
endpoints AS (
    SELECT e.graph, e.ordinal, e.edge_id, e.relationship_name, s.endpoint, s.side, s.entity,
        CASE WHEN s.side = 'from_node_id' THEN e.from_node_id ELSE e.to_node_id END AS node_id
    FROM edges e LEFT JOIN spec_endpoints s ON s.relationship = e.relationship_name
),
resolved_endpoints AS (
    SELECT e.*, i.entity_name AS found_entity, {_id_parts("e.node_id")}
    FROM endpoints e LEFT JOIN identified i ON i.graph = e.graph AND i.node_id = e.node_id
),
endpoint_facts AS (
    SELECT e.*, c.slot, c.edge_column, c.value_type, {_KEY_TAIL} AS key_tail
    FROM resolved_endpoints e LEFT JOIN spec_endpoint_keys c ON c.endpoint = e.endpoint
),
edge_findings AS (
    SELECT *, CASE
        WHEN endpoint IS NULL THEN 'unknown_relationship'
        WHEN edge_column IS NULL THEN CASE
            WHEN node_id = '' THEN 'empty_endpoint'
            WHEN found_entity IS NULL AND NOT ALLOW_EXTERNAL THEN 'absent_endpoint'
            WHEN coalesce(found_entity, id_entity) <> entity THEN 'wrong_endpoint_entity' END
        WHEN node_id = '' OR (found_entity IS NULL AND NOT ALLOW_EXTERNAL) THEN NULL
        WHEN coalesce(id_text, '') = '' THEN 'missing_endpoint_key'
        WHEN found_entity IS NOT NULL THEN NULL
        WHEN regexp_matches(key_tail, '^[^,]*,[^,=]*(?:,|$)') THEN 'endpoint_key_cut_short'
        WHEN NOT CASE value_type
            WHEN 'int64' THEN regexp_full_match(id_text, '[+-]?\\d+') AND {_fits_int64("id_text")}
            WHEN 'double' THEN regexp_full_match(id_text, '{_FLOAT_TEXT}')
            WHEN 'numeric' THEN regexp_full_match(id_text, '{_FLOAT_TEXT}')
            WHEN 'boolean' THEN regexp_full_match(id_text, '(?i:true|false)')
            WHEN 'date' THEN {_is_date("id_text")}
            WHEN 'timestamp' THEN {_is_timestamp("id_text", _TIMESTAMP_TEXT)}
            ELSE true END THEN 'endpoint_key_of_other_type' END AS rule
    FROM (SELECT *, split_part(key_tail, ',', 1) AS id_text FROM endpoint_facts)
),
property_findings AS (
    SELECT p.graph, p.of_edge, p.ordinal, p.slot, p.element, p.name, p.type_name, p.text, d.sdk_type, CASE
        WHEN d.sdk_type IS NULL THEN 'unknown_property'
        WHEN p.kind = 'composite' THEN 'composite_value'
        WHEN NOT CASE d.value_type
            WHEN 'string' THEN p.kind = 'str'
            WHEN 'int64' THEN p.kind = 'int' AND {_fits_int64("p.text")}
            WHEN 'double' THEN p.kind = 'float'
                OR (p.kind = 'int' AND {_magnitude_at_most("p.text", _LARGEST_ROUNDING_TO_A_DOUBLE)})
            WHEN 'numeric' THEN p.kind IN ('float', 'decimal')
                OR (p.kind = 'int' AND {_magnitude_at_most("p.text", _LARGEST_ROUNDING_TO_A_DOUBLE)})
            WHEN 'boolean' THEN p.kind = 'bool'
            WHEN 'bytes' THEN p.kind = 'bytes'
            WHEN 'date' THEN p.kind IN ('date', 'str') AND {_is_date("p.text")}
            WHEN 'timestamp' THEN CASE p.kind
                WHEN 'str' THEN {_is_timestamp("p.text", _TIMESTAMP_TEXT)}
                WHEN 'datetime' THEN {_is_timestamp("p.text", _AWARE_DATETIME)}
                ELSE false END
            ELSE true END THEN 'value_of_other_type' END AS rule
    FROM properties p
    LEFT JOIN spec_properties d ON d.of_edge = p.of_edge AND d.element = p.element AND d.name = p.name
),
owners AS (
    SELECT graph, false AS of_edge, ordinal, node_id AS element_id FROM nodes
    UNION ALL
    SELECT graph, true, ordinal, edge_id FROM edges
)
SELECT graph, 0 AS stage, ordinal, 0 AS step, 0 AS slot, 'duplicate_node_id' AS rule, node_id AS element_id,
    '' AS side, '' AS subject, node_id AS observed, CAST(NULL AS VARCHAR) AS expected
FROM duplicate_findings
UNION ALL
SELECT graph, 1, ordinal, 0, coalesce(slot, 0), rule, node_id, '', coalesce(key_column, ''),
    CASE rule WHEN 'unknown_entity' THEN entity_name WHEN 'id_names_other_entity' THEN id_entity
        WHEN 'conflicting_key' THEN last_text WHEN 'id_holds_other_key' THEN id_text END,
    CASE rule WHEN 'id_names_other_entity' THEN entity_name WHEN 'id_holds_other_key' THEN last_text ELSE key_column END
FROM node_findings WHERE rule IS NOT NULL
UNION ALL
SELECT graph, 2, ordinal, 0, coalesce(slot, 0), rule, edge_id, coalesce(side, ''), coalesce(value_type, ''),
    CASE rule WHEN 'unknown_relationship' THEN relationship_name
        WHEN 'wrong_endpoint_entity' THEN coalesce(found_entity, id_entity) ELSE nullif(node_id, '') END,
    CASE rule WHEN 'wrong_endpoint_entity' THEN entity ELSE edge_column END
FROM edge_findings WHERE rule IS NOT NULL
UNION ALL
SELECT f.graph, CASE WHEN f.of_edge THEN 2 ELSE 1 END, f.ordinal, 1, f.slot, f.rule, o.element_id, f.name, left(f.text, 80),
    CASE f.rule WHEN 'unknown_property' THEN f.name ELSE f.type_name END, f.sdk_type
FROM property_findings f JOIN owners o ON o.graph = f.graph AND o.of_edge = f.of_edge AND o.ordinal = f.ordinal
JOIN spec_elements known ON known.of_edge = f.of_edge AND known.element = f.element
WHERE f.rule IS NOT NULL
ORDER BY graph, stage, ordinal, step, slot
"""


def rules_sql(spec: ResolvedGraph, allow_external_endpoints: bool) -> str:
    """One row for each failure, in the report's order."""
    rules = _RULES.replace("ALLOW_EXTERNAL", str(bool(allow_external_endpoints)))
    return "WITH " + "".join(_spec_tables(spec)) + rules


_Row = tuple[str | int | bool | None, ...]


def _spec_tables(spec: ResolvedGraph) -> Iterator[str]:
    """The spec as rows. Each entity and endpoint has a row without a key, on which its id is checked."""
    elements: list[_Row] = []
    properties: list[_Row] = []
    entities: list[_Row] = []
    endpoints: list[_Row] = []
    endpoint_keys: list[_Row] = []
    for entity in {entity.name: entity for entity in spec.entities}.values():
        elements.append((False, entity.name))
        entities.append((entity.name, 0, None, None, None))
        key_numbers = {column: number for number, column in enumerate(entity.key_columns)}
        for slot, column in enumerate(entity.key_columns, 1):
            entities.append((entity.name, slot, column, key_numbers[column], _marker(column)))
        for name, prop in properties_by_name(entity).items():
            properties.append((False, entity.name, name, prop.sdk_type, prop.value_type, key_numbers.get(prop.column)))
    for edge in {edge.name: edge for edge in spec.relationships}.values():
        elements.append((True, edge.name))
        for name, prop in properties_by_name(edge).items():
            properties.append((True, edge.name, name, prop.sdk_type, prop.value_type, None))
        for endpoint in spec.endpoints(edge):
            number = len(endpoints)
            endpoints.append((edge.name, number, f"{endpoint.side}_node_id", endpoint.entity))
            endpoint_keys.append((number, len(endpoint_keys), None, None, None))
            for key in endpoint.keys:
                value_type = key.declared.value_type if key.declared else None
                endpoint_keys.append((number, len(endpoint_keys), key.edge_column, value_type, _marker(key.id_name)))
    yield _values("spec_elements", "of_edge BOOLEAN, element TEXT", elements)
    yield _values(
        "spec_properties",
        "of_edge BOOLEAN, element TEXT, name TEXT, sdk_type TEXT, value_type TEXT, key_number BIGINT",
        properties,
    )
    yield _values(
        "spec_entities", "entity TEXT, slot BIGINT, key_column TEXT, key_number BIGINT, marker TEXT", entities
    )
    yield _values("spec_endpoints", "relationship TEXT, endpoint BIGINT, side TEXT, entity TEXT", endpoints)
    yield _values(
        "spec_endpoint_keys",
        "endpoint BIGINT, slot BIGINT, edge_column TEXT, value_type TEXT, marker TEXT",
        endpoint_keys,
    )


def _marker(name: str) -> str | None:
    """What precedes a key's value in an id, which cannot hold a name with a comma or an equals sign."""
    return None if "," in name or "=" in name else f",{name}="


def _values(table: str, columns: str, rows: Sequence[_Row]) -> str:
    """Its first row, all NULL, joins nothing: it fixes the types and lets the table be otherwise empty."""
    names, types = zip(*(column.split() for column in columns.split(", ")), strict=True)
    cells = [[f"CAST(NULL AS {type_})" for type_ in types], *([_literal(cell) for cell in row] for row in rows)]
    return f"{table}({', '.join(names)}) AS (VALUES {', '.join('(' + ', '.join(row) + ')' for row in cells)}),\n"


def _literal(value: str | int | bool | None) -> str:
    return "NULL" if value is None else sql_text(value) if isinstance(value, str) else str(value)
