"""Subqueries and joins give DuckDB's rows, read each table once and join on equalities."""

import random

import pytest

import gateway
from tests.transpiler.passes.subqueries import Subqueries, tables
from transpiler import passes


@pytest.fixture(scope="module")
def gw():
    with gateway.connect(tables(), policy="research") as connection:
        yield connection


def test_generated_subqueries_give_duckdbs_answer(gw, monkeypatch):
    optimizations, verdicts = passes.OPTIMIZE, {}
    for seed in range(120):
        chance = random.Random(seed)
        monkeypatch.setattr(passes, "OPTIMIZE", [each for each in optimizations if seed % 4 or chance.random() < 0.6])
        verdicts[sql] = gw.parity(sql := Subqueries(seed).query())
    assert {sql: each for sql, each in verdicts.items() if each.outcome not in ("same", "skipped")} == {}
    assert sum(each.outcome == "same" for each in verdicts.values()) > 0.9 * len(verdicts)
