"""The validation rules: one DuckDB query over the staged tables `nodes`, `edges`, `properties` and `spec`.

Each part gives rows of: graph, stage, ordinal, step, slot (together the report's order), the rule that is broken,
the element's id, two words for the path and the message, and what was observed and expected.
"""

from __future__ import annotations

from collections.abc import Iterable

from gateway.checks.graph.spec import ResolvedGraph
from gateway.checks.graph.value_rules import key_text_fits, value_fits
from gateway.core.text import sql_text

REPORT_ORDER = ("graph", "stage", "ordinal", "step", "slot")

# An id is `session:entity:name=value,name=value`. With fewer than two colons it has neither entity nor keys.
ID_KEYS = "',' || regexp_extract(node_id, '(?s)^[^:]*:[^:]*:(.*)', 1)"
_ID_ENTITY = "CASE WHEN node_id LIKE '%:%:%' THEN regexp_extract(node_id, '^[^:]*:([^:]*)', 1) END"


def key_text(id_keys: str = "id_keys", marker: str = "marker") -> str:
    """SQL for a key's value in an id, or NULL. Of a repeated key, the last counts."""
    return f"regexp_extract({_key_tail(id_keys, marker)}, '^[^,]*')"


def _key_tail(id_keys: str = "id_keys", marker: str = "marker") -> str:
    """The value and the pieces after it."""
    return f"CASE WHEN contains({id_keys}, {marker}) THEN string_split({id_keys}, {marker})[-1] END"


_IDENTIFIED = """
SELECT graph, node_id, min(ordinal) AS first_ordinal, count(*) AS copies, arg_min(entity_name, ordinal) AS entity_name
FROM nodes WHERE node_id <> '' GROUP BY graph, node_id"""

_DUPLICATES = """
SELECT n.graph, 0 AS stage, min(n.ordinal) AS ordinal, 0 AS step, 0 AS slot, 'duplicate_node_id' AS rule,
    n.node_id AS element_id, '' AS part, '' AS subject, n.node_id AS observed, CAST(NULL AS TEXT) AS expected
FROM nodes n JOIN identified i ON i.graph = n.graph AND i.node_id = n.node_id
WHERE i.copies > 1 AND n.ordinal > i.first_ordinal
GROUP BY n.graph, n.node_id"""


def rules_sql(spec: ResolvedGraph, allow_external_endpoints: bool, has_edges: bool) -> str:
    """One row for each failure, to be sorted by `REPORT_ORDER`."""
    parts = [_DUPLICATES, _node_rules(), _property_rules(spec)]
    if has_edges:  # planning is most of the time that a small graph takes
        parts.append(_edge_rules(spec, allow_external_endpoints))
    findings = "\nUNION ALL".join(parts)
    return f"WITH identified AS ({_IDENTIFIED}){findings}"


def _node_rules() -> str:
    return f"""
SELECT graph, 1, ordinal, 0, coalesce(slot, 0), rule, node_id, key_column, '',
    CASE rule WHEN 'unknown_entity' THEN entity_name WHEN 'conflicting_key' THEN last_text
        WHEN 'missing_key' THEN NULL ELSE id_text END,
    CASE rule WHEN 'id_names_other_entity' THEN entity_name WHEN 'id_holds_other_key' THEN last_text ELSE key_column END
FROM (
    SELECT *, CASE
        WHEN slot IS NULL THEN 'unknown_entity'
        WHEN slot = 0 THEN CASE
            WHEN node_id = '' THEN 'empty_node_id'
            WHEN id_text <> entity_name THEN 'id_names_other_entity' END
        WHEN coalesce(last_text, '') = '' THEN 'missing_key'
        WHEN conflicting THEN 'conflicting_key'
        WHEN id_text <> last_text THEN 'id_holds_other_key' END AS rule
    FROM (
        SELECT n.graph, n.ordinal, node_id, entity_name, c.slot, key_column, last_text, conflicting,
            CASE WHEN c.slot = 0 THEN {_ID_ENTITY} ELSE {key_text()} END AS id_text
        FROM (SELECT *, {ID_KEYS} AS id_keys FROM nodes) n
        LEFT JOIN {_spec("node_check", "element AS entity, slot, name AS key_column, marker")} c
            ON c.entity = n.entity_name
        LEFT JOIN (
            SELECT graph, ordinal, key_slot, min(text) <> max(text) AS conflicting,
                arg_max(CASE kind WHEN 'null' THEN '' ELSE text END, slot) AS last_text
            FROM properties p JOIN {_spec("key_name", "element AS entity, name, slot AS key_slot")} d
                ON d.entity = p.element AND d.name = p.name
            WHERE NOT of_edge GROUP BY graph, ordinal, key_slot
        ) k ON k.graph = n.graph AND k.ordinal = n.ordinal AND k.key_slot = c.slot
    )
) WHERE rule IS NOT NULL"""


def _edge_rules(spec: ResolvedGraph, allow_external_endpoints: bool) -> str:
    if allow_external_endpoints:
        keys = (key for edge in spec.relationships for endpoint in spec.endpoints(edge) for key in endpoint.keys)
        value_types = {key.declared.value_type for key in keys if key.declared}
        entity = f"coalesce(found_entity, {_ID_ENTITY})"
        absent = ""
        # The keys of a node in the graph are checked against its properties. An external id stands alone.
        external_key = f"""
        WHEN found_entity IS NOT NULL THEN NULL
        WHEN regexp_matches({_key_tail()}, '^[^,]*,[^,=]*(?:,|$)') THEN 'endpoint_key_cut_short'
        WHEN NOT {key_text_fits(value_types)} THEN 'endpoint_key_of_other_type'"""
    else:
        entity = "found_entity"
        absent = "WHEN found_entity IS NULL THEN CASE WHEN entity IS NOT NULL THEN 'absent_endpoint' END"
        external_key = ""
    return f"""
SELECT graph, 2, ordinal, 0, coalesce(slot, 0), rule, edge_id, side, value_type,
    CASE rule WHEN 'unknown_relationship' THEN relationship_name WHEN 'wrong_endpoint_entity' THEN {entity}
        ELSE nullif(node_id, '') END,
    CASE rule WHEN 'wrong_endpoint_entity' THEN entity ELSE edge_column END
FROM (
    SELECT *, CASE
        WHEN slot IS NULL THEN 'unknown_relationship'
        WHEN node_id = '' THEN CASE WHEN entity IS NOT NULL THEN 'empty_endpoint' END
        {absent}
        WHEN entity IS NOT NULL THEN CASE WHEN {entity} <> entity THEN 'wrong_endpoint_entity' END
        WHEN coalesce(text, '') = '' THEN 'missing_endpoint_key'{external_key} END AS rule
    FROM (
        SELECT e.*, slot, entity, edge_column, value_type, marker, {key_text()} AS text
        FROM (
            SELECT graph, ordinal, edge_id, relationship_name, endpoint, side, node_id,
                i.entity_name AS found_entity, {ID_KEYS} AS id_keys
            FROM (
                SELECT *, CASE side WHEN 'from_node_id' THEN from_node_id ELSE to_node_id END AS node_id
                FROM edges LEFT JOIN {_spec("side", "element AS relationship, endpoint, name AS side")}
                    ON relationship = relationship_name
            ) LEFT JOIN identified i USING (graph, node_id)
        ) e LEFT JOIN {_spec("endpoint_check", "endpoint, slot, entity, name AS edge_column, value_type, marker")} c
            ON c.endpoint = e.endpoint
    )
) WHERE rule IS NOT NULL"""


def _property_rules(spec: ResolvedGraph) -> str:
    value_types = {prop.value_type for element in spec.elements for prop in element.properties}
    # DuckDB would copy a `rule` that held the types' conditions into the filter, and they are most of the plan.
    return f"""
SELECT f.graph, CASE WHEN f.of_edge THEN 2 ELSE 1 END, f.ordinal, 1, slot,
    CASE WHEN sdk_type IS NULL THEN 'unknown_property' WHEN kind = 'composite' THEN 'composite_value'
        ELSE 'value_of_other_type' END,
    element_id, name, left(text, 80), CASE WHEN sdk_type IS NULL THEN name ELSE type_name END, sdk_type
FROM (
    SELECT p.*, sdk_type
    FROM properties p LEFT JOIN {_spec("property", "of_edge, element, name, sdk_type, value_type")} d
        ON d.of_edge = p.of_edge AND d.element = p.element AND d.name = p.name
    WHERE CASE WHEN sdk_type IS NOT NULL THEN kind = 'composite' OR NOT {value_fits(value_types)}
        WHEN p.of_edge THEN {_is_one_of("p.element", (edge.name for edge in spec.relationships))}
        ELSE {_is_one_of("p.element", (entity.name for entity in spec.entities))} END
) f JOIN (
    SELECT graph, false AS of_edge, ordinal, node_id AS element_id FROM nodes
    UNION ALL SELECT graph, true, ordinal, edge_id FROM edges
) o ON o.graph = f.graph AND o.of_edge = f.of_edge AND o.ordinal = f.ordinal"""


def _is_one_of(text: str, names: Iterable[str]) -> str:
    listed = ", ".join(map(sql_text, names))
    return f"{text} IN ({listed})" if listed else "false"


def _spec(part: str, columns: str) -> str:
    return f"(SELECT {columns} FROM spec WHERE part = '{part}')"
