"""What holds for every pass."""

import pickle

import pytest

import gateway
import parity_fixtures
from gateway.parity import read_cases
from transpiler import RESEARCH, passes
from transpiler.ir import relations as rel
from transpiler.ir.expressions import columns_in
from transpiler.pipeline import checked, to_googlesql

RELATIONAL = [
    case
    for case in read_cases(parity_fixtures.CASES)
    if case.path.stem in ("core", "joins", "subqueries", "correlations", "windows")
]


@pytest.fixture(scope="module")
def plans(research):
    return [checked(research.transpile(case.sql, encode=True).plan, RESEARCH) for case in RELATIONAL]


def snapshot(root):
    """Every field of everything that the plan reaches."""
    found, stack, seen = [], [root], set()
    while stack:
        item = stack.pop()
        if hasattr(item, "__struct_fields__"):
            found.append(id(item))
            if id(item) not in seen:
                seen.add(id(item))
                stack += [getattr(item, name) for name in item.__struct_fields__]
        elif isinstance(item, list | tuple | dict):
            found.append(len(item))
            stack += [*item, *item.values()] if isinstance(item, dict) else item
        else:
            found.append(pickle.dumps(item))
    return found


def test_no_pass_changes_its_input_or_leaves_a_column_without_a_source(plans):
    for root in plans:
        for each in [*passes.OPTIMIZE, *passes.LEGALIZE]:
            before, result = snapshot(root), each(root)
            assert snapshot(root) == before, each.__name__
            root = result
            assert set(rel.outputs(root.relation)).issuperset(root.columns), each.__name__
            for node in root.nodes:
                given = {column for below in rel.inputs(node) for column in rel.outputs(below)}
                assert given.issuperset(columns_in(rel.operands(node))), each.__name__
                if isinstance(node, rel.Reference):
                    assert set(node.shared.body.columns).issuperset(node.columns.values()), each.__name__


def test_one_plan_gives_the_same_statement_twice(plans):
    for root in plans:
        assert to_googlesql(root).sql == to_googlesql(root).sql


def test_the_answers_stay_without_any_optimization(monkeypatch):
    monkeypatch.setattr(passes, "OPTIMIZE", [])
    with gateway.connect(parity_fixtures.tables(), policy="research") as gw:
        cases = [case for case in RELATIONAL if case.path.stem in ("joins", "subqueries", "correlations")]
        outcomes = {case.name: gw.parity(case.sql).outcome for case in cases if not case.name.startswith("ties-")}
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "same"} == {}
