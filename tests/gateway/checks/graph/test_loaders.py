import re

import pytest

from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import BINDING, ONTOLOGY, documents, example_yaml


def test_the_example_resolves(spec):
    instrument, edge = spec.entities[0], spec.relationships[0]
    assert (instrument.source, instrument.key_columns) == ("acme.md.instruments", ("ticker",))
    assert instrument.alternate_key_columns == (("isin",),)
    assert edge.to_column_mapping == (("instrument_ticker", "symbol"),)
    assert edge.cardinality is checks.Cardinality.MANY_TO_ONE


def test_the_ontology_is_found_beside_the_binding(spec, tmp_path):
    assert checks.load_spec(None, BINDING) == spec
    (tmp_path / "b.yaml").write_bytes(BINDING.read_text().encode("utf-16"))
    with pytest.raises(checks.GraphInputError, match=r"markets\.ontology\.yaml: No such file"):
        checks.load_binding(tmp_path / "b.yaml")


def test_lineage_columns():
    loaded = documents(*example_yaml())
    lineage = checks.LineageEdgeConfig("a", "b")
    with pytest.warns(UserWarning, match="Typo"):
        (edge,) = checks.resolve(*loaded, {"TradeOf": lineage, "Typo": lineage}).relationships
    assert (edge.from_session_column, edge.to_session_column) == ("a", "b")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("type: date", "type: day", "line 10: entities[0].properties[3].type: Input should be"),
        ("type: date", "typ: date", "line 10: entities[0].properties[3].typ: unknown key"),
        ("name: Trade\n", "name: Instrument\n", "line 11: entities[1].name: the name 'Instrument' is already taken"),
        ("name: Trade\n", "name: Trade\n    extends: Trade\n", "line 12: entities[1].extends: 'Trade' is its own"),
        ("name: Trade\n", "name: Trade\n    extends: Deal\n", "extends 'Deal', which is not declared"),
        ("name: Trade\n", "name: Trade\n    extends: Instrument\n", "line 13: entities[1].keys: 'Trade' inherits keys"),
        ("[[isin]]", "[[symbol]]", "line 5: entities[0].keys.alternate[0]: this key repeats"),
        ("[[isin]]", "[[isin, isin]]", "each named once"),
        ("[venue, seq]", "[venue, number]", "line 12: entities[1].keys: 'Trade' has no property 'number'"),
        ("to: Instrument", "to: Bond", "line 21: relationships[0].to: 'Bond' is not a declared entity"),
        ("name: Trade\n", "name: Trade\n    abstract: true\n", "'Trade' is abstract, but 'TradeOf' is not"),
        ("relationships:", "entities:", "line 18: the key 'entities' is repeated"),
        ("    to:", "\tto:", "line 21: while scanning"),
        ("version: 1", "version: 2026-13-45", "unreadable YAML"),
        ("version: 1", "version: !!python/object:os.system x", "line 2: could not determine a constructor"),
        ("version: 1", "version: " + "[" * 5000, "unreadable YAML"),
        ("version: 1", "version: &a [" + "1, " * 50 + "*a]", "more than 1,000,000 values"),
        (
            "relationships:",
            "relationships:\n  - {name: Back, extends: TradeOf, from: Instrument, to: Instrument}",
            "'Instrument' neither is nor extends 'Trade'",
        ),
        (
            "relationships:",
            "relationships:\n  - {name: Sub, extends: TradeOf, from: Trade, to: Instrument, cardinality: one_to_one}",
            "line 19: relationships[0].cardinality: it differs",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_ontology_names_its_line(old, new, message):
    with pytest.raises(checks.GraphInputError, match=re.escape(message)):
        checks.load_ontology_from_string(ONTOLOGY.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ontology: markets", "ontology: shops", "line 2: ontology: the ontology is called 'markets'"),
        ("backend: bigquery", "backend: spanner", "line 3: target.backend"),
        ("name: Trade\n", "name: Deal\n", "line 12: entities[1].name: 'Deal' is not among"),
        ("      - {name: isin, column: isin}\n", "", "line 7: entities[0].properties: 'Instrument' has no column for"),
        ("name: isin", "name: symbol", "line 9: entities[0].properties[1]: 'symbol' is bound twice"),
        ("[venue, seq]", "[venue]", "line 22: relationships[0].from_columns: it needs one column for each of"),
        ("[venue, seq]", "[venue, {v: venue}]", "it needs one column for each of"),
    ],
)
def test_a_bad_binding_names_its_line(old, new, message):
    with pytest.raises(checks.GraphInputError, match=re.escape(message)):
        checks.load_binding_from_string(BINDING.read_text().replace(old, new), ontology=checks.load_ontology(ONTOLOGY))


def test_abstract_relationships_may_share_a_name_if_their_endpoints_differ():
    ontology, binding = example_yaml()
    related = {"name": "Related", "abstract": True, "from": "Trade", "to": "Trade"}
    ontology["relationships"] += [related, related | {"to": "Instrument"}]
    assert len(documents(ontology, binding)[0].relationships) == 3
    ontology["relationships"].append(dict(related))
    with pytest.raises(checks.GraphInputError, match="already taken"):
        documents(ontology, binding)
