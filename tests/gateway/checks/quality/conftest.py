from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

import gateway


@pytest.fixture(autouse=True)
def _no_personal_model(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # where plans are kept by default
    if not request.node.get_closest_marker("live"):
        for name in ("DUCKBQ_MODEL", "DUCKBQ_MODEL_URL"):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def market():
    last = datetime.now(UTC) - timedelta(hours=5)
    trades = {
        "id": [1, 2, 3, 3, None, None, 7, 8, 9, 10],
        "day": [date(2026, 3, 2)] * 4 + [date(2026, 3, 3)] * 6,
        "ts": [last - timedelta(seconds=9 - index) for index in range(10)],
        "symbol": ["ES", "ES", "NQ", "NQ", "es", "ESX", None, "CL", "CL", "O'N"],
        "venue": ["A", "A", "B", "B", "NO", None, "A", "Z", "A", "A"],
        "price": [1.0, 2.5, 0.1, 0.1, float("nan"), None, -1.0, 100.0, 5.0, 6.0],
        "size": [1, 0, -3, 4, 5, None, 7, -8, 9, 10],
        "lit": [True] * 9 + [False],
    }
    venues = {"mic": ["A", "A", "B", "NO", None], "symbol": ["ES", "CL", "NQ", "ES", "ES"]}
    return {"trades": pa.table(trades), "venues": pa.table(venues), "secrets": pa.table({"password": ["hunter2"]})}


@pytest.fixture(scope="session")
def gw(market):
    with gateway.connect(market) as connection:
        yield connection


@pytest.fixture(scope="session", params=["embedded", "reference"])
def any_gw(request, market):
    with gateway.connect(market, engine=request.param) as connection:
        yield connection


@pytest.fixture
def queries(monkeypatch):
    """The SQL of every query that runs."""
    seen, query = [], gateway.Gateway.query

    def record(self, sql, *arguments, **options):
        seen.append(sql)
        return query(self, sql, *arguments, **options)

    monkeypatch.setattr(gateway.Gateway, "query", record)
    return seen
