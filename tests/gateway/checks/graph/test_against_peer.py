"""The same inputs through bigquery-agent-analytics."""

import copy
import dataclasses
import random
from collections import Counter
from types import SimpleNamespace

import bigquery_ontology
import pytest
import yaml
from bigquery_agent_analytics import binding_validation, extracted_models, graph_validation, resolved_spec
from google.cloud.bigquery import SchemaField

from gateway.checks import graph as checks
from gateway.checks.graph.bound_tables import BIGQUERY_TYPES, expected_columns
from tests.gateway.checks.graph.builders import documents
from tests.gateway.checks.graph.generator import random_documents, random_graph

CODES = {
    *("unknown_entity", "missing_node_id", "duplicate_node_id", "missing_key", "key_mismatch", "unknown_property"),
    *("type_mismatch", "unsupported_type", "unknown_relationship", "unresolved_endpoint", "wrong_endpoint_entity"),
    "missing_endpoint_key",
}


def peer_documents(ontology, binding):
    loaded = bigquery_ontology.load_ontology_from_string(yaml.safe_dump(ontology))
    return loaded, bigquery_ontology.load_binding_from_string(yaml.safe_dump(binding), ontology=loaded)


def comparable(failures):
    return [(f.scope.value, f.code, f.path, f.node_id, f.edge_id, f.event_id, f.observed, f.expected) for f in failures]


def is_unusable_external_key(failure):
    """The one documented difference that the generator meets. test_differences.py covers them all."""
    return failure.code == "missing_endpoint_key" and "holds no value" not in failure.detail


@pytest.mark.parametrize("external", [False, True])
def test_2000_graphs_give_the_same_failures(external):
    codes, valid = Counter(), 0
    for seed in range(10):
        rng = random.Random(seed)
        texts = random_documents(rng)
        spec, peer_spec = checks.resolve(*documents(*texts)), resolved_spec.resolve(*peer_documents(*texts))
        graphs = [extracted_models.ExtractedGraph(**random_graph(rng, spec)) for _ in range(200)]
        found = checks.validate_batch(spec, graphs, allow_external_endpoints=external)
        for index, graph in enumerate(graphs):
            expected = graph_validation.validate_extracted_graph(peer_spec, graph, allow_external_endpoints=external)
            ours = [each for each in found.get(index, []) if not (external and is_unusable_external_key(each))]
            assert comparable(ours) == comparable(expected.failures), (seed, index)
            codes.update(failure.code for failure in ours)
            valid += expected.ok
        for index in (max(found), *range(6)):  # from the second, on a kept plan
            alone = checks.validate_extracted_graph(spec, graphs[index], allow_external_endpoints=external)
            assert list(alone.failures) == found.get(index, [])
    assert codes.keys() == CODES
    assert min(codes.values()) >= 30 and valid >= 30


def test_a_hand_built_spec_gives_the_same_failures():
    def build(module):
        types = {"id": "string", "x": "float64", "y": "bool", "z": "geography"}
        properties = tuple(module.ResolvedProperty(name, name, type_) for name, type_ in types.items())
        entity = module.ResolvedEntity("T", "p.d.t", ("id", "absent"), ("T",), properties)
        edge = module.ResolvedRelationship("R", "p.d.r", "T", "Unbound", ("id",), ("other",), ())
        return module.ResolvedGraph("g", (entity,), (edge,))

    values = [{"name": name, "value": value} for name in ("id", "x", "y", "z") for value in (None, 1.5, [], True)]
    graph = extracted_models.ExtractedGraph(
        name="g",
        nodes=[{"node_id": "s:T:id=1", "entity_name": "T", "properties": values}],
        edges=[{"edge_id": "e", "relationship_name": "R", "from_node_id": "s:T:id=1", "to_node_id": "s:T:id=1"}],
    )
    expected = graph_validation.validate_extracted_graph(build(resolved_spec), graph).failures
    assert comparable(checks.validate_extracted_graph(build(checks), graph).failures) == comparable(expected)
    assert len(expected) == 15


def shared_fields(ours, theirs):
    if dataclasses.is_dataclass(theirs):
        return {name: shared_fields(getattr(ours, name), value) for name, value in vars(theirs).items()}
    return tuple(map(shared_fields, ours, theirs)) if isinstance(theirs, tuple) and len(ours) == len(theirs) else ours


def mutate(rng, texts):
    """Changes, adds or removes one value."""
    section = rng.choice(texts)
    while True:
        key = rng.choice(list(section) if isinstance(section, dict) else range(len(section)))
        if not (isinstance(section[key], dict | list) and section[key] and rng.random() < 0.75):
            break
        section = section[key]
    names = ["Order", "Venue", "Pool", "At", "Fills", "id", "dark", "", 3]
    name = rng.choice(names)
    if rng.random() < 0.2:
        del section[key]
    elif isinstance(section, list):
        section.append(copy.deepcopy(section[key]))
    elif rng.random() < 0.3:
        section[key] = name
    else:
        own = [prop["name"] for prop in section.get("properties", ())][-1:] or ["id"]
        keys = [{}, {"primary": own}, {"additional": own}, {"primary": own, "alternate": [own]}, {"alternate": [own]}]
        extras = [("abstract", True), ("extends", name), ("cardinality", "one_to_one"), ("expr", "1"), ("version", 2)]
        section.update([rng.choice([*extras, ("keys", rng.choice(keys)), ("description", "text")])])


def test_the_same_yaml_is_accepted_and_resolves_alike():
    accepted = 0
    for seed in range(150):
        rng = random.Random(seed)
        texts = random_documents(rng)
        mutate(rng, texts)
        try:
            expected = resolved_spec.resolve(*peer_documents(*texts))
        except ValueError:
            with pytest.raises(checks.GraphInputError):
                checks.resolve(*documents(*texts))
        else:
            assert shared_fields(checks.resolve(*documents(*texts)), expected) == dataclasses.asdict(expected), seed
            accepted += 1
    assert 10 < accepted < 140


def test_drifted_tables_give_the_same_binding_failures():
    codes = set()
    for seed in range(40):
        rng = random.Random(seed)
        ontology, binding = random_documents(rng)
        ours = documents(ontology, binding)
        spec = checks.resolve(*ours)
        for edge in binding["relationships"]:  # the peer pairs types by position, whatever the mapping says
            for side in ("from_columns", "to_columns"):
                edge[side] = edge[side][::-1] if isinstance(edge[side][0], dict) else edge[side]
        ours, theirs = documents(ontology, binding), peer_documents(ontology, binding)
        names = [[name.lower() for name in expected_columns(spec, element)] for element in spec.elements]
        if len(spec.entities) < 4 or any(len(set(each)) < len(each) for each in names):
            continue  # an unbound endpoint, or columns that differ only in case
        tables = {
            element.source: SimpleNamespace(
                schema=[
                    SchemaField(
                        name,
                        rng.choice([BIGQUERY_TYPES[type_][0]] * 6 + ["STRING", "INTEGER", "FLOAT", "DATETIME"]),
                        rng.choice(["NULLABLE", "REQUIRED"] * 4 + ["REPEATED"]),
                    )
                    for name, type_ in expected_columns(spec, element).items()
                    if rng.random() < 0.9
                ]
            )
            for element in spec.elements
        }
        options = {"bq_client": SimpleNamespace(get_table=tables.get), "strict": seed % 2 == 0}
        reports = [
            module.validate_binding_against_bigquery(ontology=loaded[0], binding=loaded[1], **options)
            for module, loaded in ((checks, ours), (binding_validation, theirs))
        ]
        entries = [
            [[dataclasses.astuple(entry)[:-1] for entry in kind] for kind in (report.failures, report.warnings)]
            for report in reports
        ]
        assert entries[0] == entries[1], seed
        codes |= {failure.code for failure in reports[0].failures}
    assert len(codes) == 5
