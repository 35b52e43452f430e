"""The differences from bigquery-agent-analytics that docs/graph.md lists."""

import datetime as dt
import enum
from decimal import Decimal

import pandas as pd
import pytest

from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import edge, graph, node, places, spec_of


class Side(str, enum.Enum):  # noqa: UP042 (a StrEnum would print its value)
    BUY = "B"


def offset(hours):
    return dt.timezone(dt.timedelta(hours=hours))


ACCEPTED_AND_REFUSED = {
    "integer": ([2**63 - 1, -(2**63), 10**18], [2**63, -(2**63) - 1, 2**70, 10**5000]),
    "double": ([2**70, -(2**1024 - 2**970 - 1), float("nan")], [2**1024 - 2**970, -(10**400), Decimal("9.5")]),
    "numeric": ([Decimal("9.5"), 9.5, 9], ["9.5", True, 10**400]),
    "string": (["☃", "a\0b", Side.BUY], ["\ud800"]),
    "timestamp": (
        [
            *("2026-05-05T12:00:00+23:59", "0001-01-01T05:30:00+0530", "0001-01-01T00:00:00-05:00"),
            *("9999-12-31T23:59:59+05:00", "9999-12-31T22:30:59.999999-01:29", "9999-12-31T23:59:59Z"),
            dt.datetime.min.replace(tzinfo=dt.UTC),
            pd.Timestamp("2026-05-05 12:00:00.123456Z"),
        ],
        [
            *("2026-05-05T12:00:00+05:99", "0001-01-01T05:29:59+05:30", "9999-12-31T22:30:00-01:30"),
            dt.datetime.min.replace(tzinfo=offset(5)),
            dt.datetime.max.replace(tzinfo=offset(-5)),
            pd.Timestamp("2026-05-05 12:00:00.123456789Z"),
        ],
    ),
}


@pytest.mark.parametrize("type_", ACCEPTED_AND_REFUSED)
def test_values_at_the_edge_of_what_bigquery_holds(type_):
    accepted, refused = ACCEPTED_AND_REFUSED[type_]
    nodes = [node(f"n{index}", "Thing", id="a", x=value) for index, value in enumerate(refused + accepted)]
    report = checks.validate_extracted_graph(spec_of(x=type_), graph(*nodes))
    assert places(report) == [("type_mismatch", f"nodes[{index}].properties[1].value") for index in range(len(refused))]


def test_the_calendar_agrees_with_pythons():
    def is_date(text):
        try:
            return bool(dt.date.fromisoformat(text))
        except ValueError:
            return False

    texts = [f"{year:04}-02-29" for year in range(10_000)]
    texts += [f"{year}-{month:02}-{day:02}" for year in (2023, 2024) for month in range(14) for day in range(33)]
    texts = sorted(set(texts))
    nodes = [node(text, "Thing", id="a", x=text) for text in texts]
    report = checks.validate_extracted_graph(spec_of(x="date"), graph(*nodes))
    assert [failure.node_id for failure in report.failures] == [text for text in texts if not is_date(text)]


@pytest.mark.parametrize(
    ("type_", "accepted", "refused"),
    [
        ("string", ["A", "A,other=1", "A:B=C"], ["A,B", "A,", "A,B,other=1"]),
        ("integer", ["7", "-007", "+0000000000000000000007"], ["abc", "7.0", " 7", str(2**63)]),
        ("double", ["1", "1e+16", "-.5", "nan", "-inf"], ["1e", "one"]),
        ("boolean", ["True", "false"], ["1", "yes"]),
        ("date", ["2024-02-29"], ["2026-02-29"]),
        ("timestamp", ["2026-05-05 12:00:00+00:00"], ["2026-05-05"]),
    ],
)
def test_an_external_id_must_hold_a_usable_key(type_, accepted, refused):
    links = [edge("Link", f"s:Thing:id={accepted[0]}", f"s:Thing:id={text}") for text in refused + accepted]
    report = checks.validate_extracted_graph(spec_of(type_), graph(*links), allow_external_endpoints=True)
    assert places(report) == [("missing_endpoint_key", f"edges[{n}].to_node_id.<key:dst>") for n in range(len(refused))]


def test_an_enum_key_is_compared_by_its_value():
    nodes = [node(f"s:Thing:id={text}", "Thing", id=Side.BUY) for text in ("B", "Side.BUY")]
    assert places(checks.validate_extracted_graph(spec_of(), graph(*nodes))) == [
        ("key_mismatch", "nodes[1].properties.<key:id>")
    ]
