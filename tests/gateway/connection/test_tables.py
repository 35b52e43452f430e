"""What a notebook hands to a query."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gateway

NOON = dt.datetime(2026, 3, 6, 12)


@pytest.fixture
def gw():
    with gateway.connect({}, policy="research") as gw:
        yield gw


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.datetime64(NOON, "ns"), NOON),
        (np.array([NOON, "NaT"], "datetime64[ns]"), [NOON, None]),
        (np.datetime64("2026-03-06"), NOON.date()),
        (pa.scalar(3), 3),
        ({"ES": 1}.keys(), ["ES"]),
    ],
    ids=str,
)
def test_parameters_keep_their_meaning(gw, given, expected):
    assert gw.query("SELECT $v AS v", {"v": given}).to_pylist() == [{"v": expected}]


def test_nanoseconds_in_a_parameter_are_not_dropped(gw):
    with pytest.raises(gateway.BadInputError, match="nanoseconds"):
        gw.query("SELECT $v", {"v": np.datetime64(1, "ns")})


def test_an_ordered_categorical_never_sorts_as_text(gw):
    frame = pd.DataFrame({"rank": pd.Categorical(["low", "high"], ["low", "high"], ordered=True)})
    frame["side"] = pd.Categorical(["sell", "buy"], ordered=True)
    embedded = gateway.connect({"t": frame})
    assert list(embedded.query("SELECT max(side) FROM t").rows()) == [("sell",)]
    with pytest.raises(gateway.TranspilationError, match="order of their own"):
        embedded.query("SELECT max(rank) FROM t")
    with pytest.raises(gateway.TranspilationError, match=r"rank.*order of their own"):
        gw.query("SELECT max(rank) FROM t", tables={"t": frame})


@pytest.mark.parametrize("engine", ["embedded", "reference"])
@pytest.mark.parametrize("policy", ["research", "hybrid"])
def test_a_passed_frames_ranked_categorical_stops_only_the_queries_that_read_it(engine, policy):
    tables = {"t": pd.DataFrame({"rank": pd.Categorical(["low", "high"], ["low", "high"]), "x": [2, 1]})}
    with gateway.connect({}, engine=engine, policy=policy) as gw:
        assert list(gw.query("SELECT x FROM (FROM t)", tables=tables).rows()) == [(2,), (1,)]
        with pytest.raises(gateway.TranspilationError, match="order of their own"):
            gw.query("SELECT x FROM t ORDER BY rank", tables=tables).to_arrow()
        with pytest.raises(gateway.TranspilationError):
            gw.query("SELECT max(rank) FROM t USING SAMPLE 5", tables=tables).to_arrow()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "lax"}, "policy must be strict, research or hybrid, not 'lax'"),
        ({"timeout": "soon"}, "timeout"),
        ({"tables": {"t": pd.DataFrame([[1, 2]], columns=["a", "a"])}}, "two columns named a"),
    ],
)
def test_bad_arguments_are_named(gw, options, message):
    with pytest.raises(gateway.BadInputError, match=message):
        gw.query("FROM t" if "tables" in options else "SELECT 1", **options)


def test_a_result_that_fails_shows_its_error_as_text():
    result = gateway.connect({"t": {"s": ["<b>"]}}).query("SELECT s::DATE FROM t", policy="research")
    assert "QueryFailedError" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_a_categorical_is_text_under_a_tiebreak():
    frame = pd.DataFrame({"id": [2, 1], "ts": [5, 5], "side": pd.Categorical(["buy", "sell"])})
    with gateway.connect({"t": frame}, policy="research", tiebreak={"t": ["id"]}) as gw:
        rows = gw.query("SELECT lag(side::VARCHAR, 1, 'none') OVER (ORDER BY ts) FROM t ORDER BY id").rows()
        assert list(rows) == [("none",), ("sell",)]
