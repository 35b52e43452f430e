"""The same rules as GoogleSQL. The local BigQuery server proves the protocol; the reference engine, the SQL."""

import random

import pytest

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import (
    EXAMPLES,
    documents,
    example_yaml,
    graph,
    instrument,
    node,
    spec_of,
    trade,
    trade_of,
)
from tests.gateway.checks.graph.generator import random_documents, random_graph
from tests.gateway.checks.graph.test_differences import ACCEPTED_AND_REFUSED
from tests.support.bigquery_proxy import error


@pytest.fixture(scope="module")
def reference():
    with gateway.connect({}, engine="reference") as connection:
        yield connection


def test_the_reference_engine_finds_the_same_failures(reference):
    codes = set()
    for seed, external in enumerate([False, True, True]):
        rng = random.Random(seed)
        spec = checks.resolve(*documents(*random_documents(rng)))
        graphs = [checks.ExtractedGraph(**random_graph(rng, spec)) for _ in range(40)]
        expected = checks.validate_batch(spec, graphs, allow_external_endpoints=external)
        assert checks.validate_batch(spec, graphs, allow_external_endpoints=external, on=reference) == expected
        codes |= {failure.code for failures in expected.values() for failure in failures}
    assert len(codes) == 12


def test_the_reference_engine_judges_borderline_values_alike(reference):
    spec = spec_of(**{type_: type_ for type_ in ACCEPTED_AND_REFUSED})
    pairs = [(type_, value) for type_, both in ACCEPTED_AND_REFUSED.items() for values in both for value in values]
    things = graph(*(node(f"n{n}", "Thing", id="a", **{type_: value}) for n, (type_, value) in enumerate(pairs)))
    assert checks.validate_extracted_graph(spec, things, on=reference) == checks.validate_extracted_graph(spec, things)


def example_in(server, dataset):
    ontology, binding = example_yaml()
    binding["target"] |= {"project": server.project, "dataset": dataset}
    return documents(ontology, binding)


def test_a_graph_is_staged_and_checked_through_the_real_client(spec, bigquery_server):
    dataset, faulty = bigquery_server.create_dataset(), EXAMPLES / "faulty.json"
    with bigquery_server.connect(dataset, scratch_dataset=dataset) as on:
        report = checks.validate_extracted_graph(spec, faulty, on=on)
        assert on.tables() == []
        external = checks.validate_extracted_graph(spec, faulty, on=on, allow_external_endpoints=True)
    assert external.failures == tuple(each for each in report.failures if each.code != "unresolved_endpoint")
    assert len(report.failures) == 7 and report == checks.validate_extracted_graph(spec, faulty)


def test_materializing_through_the_real_client(bigquery_server):
    dataset = bigquery_server.create_dataset()
    ontology, binding = example_in(bigquery_server, dataset)
    spec = checks.resolve(ontology, binding)
    with bigquery_server.connect(dataset, scratch_dataset=bigquery_server.create_dataset()) as on:
        for values in ({"lot_size": 100}, {"isin": "X"}):
            trades = graph(instrument("A", **values), trade(1, price=9.5), trade_of(1, "A"), trade_of(1, "A"))
            checks.materialize(spec, trades, on=on)
        assert bigquery_server.run("SELECT ticker, isin, lot_size FROM instruments", dataset) == [("A", "X", 100)]
        assert bigquery_server.run("SELECT seq, instrument_ticker FROM trade_of", dataset) == [(1, "A")] * 2
        assert checks.validate_binding(ontology=ontology, binding=binding, on=on).ok
        assert checks.validate_binding_against_bigquery(
            ontology=ontology, binding=binding, bq_client=bigquery_server.client
        ).ok
        bigquery_server.run("DELETE FROM instruments WHERE true", dataset)
        assert [(each.code, each.rows) for each in checks.validate_tables(spec, on=on).failures] == [("orphan_edge", 2)]


def test_tables_that_cannot_be_fetched_through_the_real_client(bigquery_proxy):
    dataset = bigquery_proxy.create_dataset()

    def codes(bound_dataset):
        ontology, binding = example_in(bigquery_proxy, bound_dataset)
        with bigquery_proxy.connect(dataset) as on:
            ours = checks.validate_binding(ontology=ontology, binding=binding, on=on)
        direct = checks.validate_binding_against_bigquery(
            ontology=ontology, binding=binding, bq_client=bigquery_proxy.client
        )
        return [failure.code for failure in (*ours.failures, *direct.failures)]

    assert codes(dataset) == ["missing_table"] * 6
    assert codes("nowhere") == ["missing_dataset"] * 6
    bigquery_proxy.inject("tables.get", error(403, "accessDenied"), always=True)
    assert codes(dataset) == ["insufficient_permissions"] * 6
