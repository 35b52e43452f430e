"""Research queries, each as DuckDB SQL and as an Ibis expression of (trades, quotes, bars). Each gives one number."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

import ibis
from ibis import _

DAY = dt.date(2026, 3, 9)
START, END = (ibis.timestamp(f"2026-03-{day} 00:00:00", timezone="UTC") for day in ("09", "10"))
HOUR = ibis.interval(hours=1)
ONE_DAY = "t.ts >= '2026-03-09' AND t.ts < '2026-03-10'"


def _total(rows: Any) -> Any:
    return rows.aggregate(total=rows["size"].sum())


def _in_chicago(hour: int, minute: int) -> dt.datetime:
    return dt.datetime.combine(DAY, dt.time(hour, minute), ZoneInfo("America/Chicago")).astimezone(dt.UTC)


def _one_day(trades: Any) -> Any:
    return trades.filter(_.ts >= START, _.ts < END).select(at=_.ts, name=_.symbol, day=_.ts.date())


def _two_days(bars: Any) -> Any:
    daily = bars.group_by("day", "symbol").aggregate(volume=_["size"].max())
    a, b = daily.filter(_.day == DAY), daily.view().filter(_.day == dt.date(2026, 3, 2))
    return _total(a.join(b, "symbol").select(size=_.volume - _.volume_right))


def _with_settings(bars: Any) -> Any:
    settings = ibis.literal(DAY).name("first_day").as_table()
    return _total(bars.cross_join(settings).filter(_.day.between(_.first_day, _.first_day + ibis.interval(days=6))))


def _asof(trades: Any, quotes: Any, **tolerance: Any) -> Any:
    left = trades.filter(_.ts >= START, _.ts < END).select("ts", "symbol")
    return _total(left.asof_join(quotes, "ts", "symbol", **tolerance))


def _band(trades: Any, quotes: Any) -> Any:
    left = _one_day(trades)
    return _total(left.join(quotes, [left.name == quotes.symbol, quotes.ts.between(left.at - HOUR, left.at)]))


def _quoted(trades: Any, quotes: Any) -> Any:
    left = trades.filter(_.ts >= START, _.ts < END)
    return _total(left.filter(((quotes.symbol == left.symbol) & (quotes.ts.date() == left.ts.date())).any()))


def _events(trades: Any) -> Any:
    days = ibis.array([dt.date(2026, 1, 28), dt.date(2026, 3, 18)]).unnest().name("day").as_table()
    return _total(trades.join(days, trades.ts.date() == days.day))


QUERIES: dict[str, tuple[str, Callable[[Any, Any, Any], Any]]] = {
    "A range of times": (
        f"SELECT sum(size) FROM trades t WHERE {ONE_DAY}",
        lambda t, q, b: _total(t.filter(_.ts >= START, _.ts < END)),
    ),
    "A cast to a date": (
        "SELECT sum(size) FROM trades WHERE ts::DATE = DATE '2026-03-09'",
        lambda t, q, b: _total(t.filter(_.ts.date() == DAY)),
    ),
    "A truncated day": (
        "SELECT sum(size) FROM trades WHERE date_trunc('day', ts) = '2026-03-09'",
        lambda t, q, b: _total(t.filter(_.ts.truncate("D") == START)),
    ),
    "A list of days": (
        "SELECT sum(size) FROM bars WHERE day IN (DATE '2026-03-02', DATE '2026-03-09')",
        lambda t, q, b: _total(b.filter(_.day.isin([dt.date(2026, 3, 2), DAY]))),
    ),
    "A year and a month": (
        "SELECT sum(size) FROM trades WHERE year(ts) = 2025 AND month(ts) = 12",
        lambda t, q, b: _total(t.filter(_.ts.year() == 2025, _.ts.month() == 12)),
    ),
    "A formatted month": (
        "SELECT sum(size) FROM trades WHERE strftime(ts, '%Y-%m') = '2026-02'",
        lambda t, q, b: _total(t.filter(_.ts.strftime("%Y-%m") == "2026-02")),
    ),
    "An exchange's local hours": (
        "SELECT sum(size) FROM trades"
        " WHERE ts AT TIME ZONE 'America/Chicago' BETWEEN '2026-03-09 08:30:00' AND '2026-03-09 15:00:00'",
        lambda t, q, b: _total(t.filter(_.ts.between(_in_chicago(8, 30), _in_chicago(15, 0)))),
    ),
    "Epoch seconds": (
        "SELECT sum(size) FROM trades WHERE epoch(ts) >= 1773014400 AND epoch(ts) < 1773100800",
        lambda t, q, b: _total(t.filter(_.ts.epoch_seconds() >= 1773014400, _.ts.epoch_seconds() < 1773100800)),
    ),
    "A day of five-minute bars": (
        "WITH five AS (SELECT time_bucket(INTERVAL 5 MINUTE, ts) AS ts, sum(size) AS size FROM trades GROUP BY 1)"
        f" SELECT sum(size) FROM five t WHERE {ONE_DAY}",
        lambda t, q, b: _total(
            t.group_by(ts=_.ts.bucket(minutes=5)).aggregate(size=_["size"].sum()).filter(_.ts >= START, _.ts < END)
        ),
    ),
    "A day of a running total": (
        "WITH running AS (SELECT ts, sum(size) OVER (PARTITION BY symbol, ts::DATE ORDER BY ts) AS size FROM trades)"
        f" SELECT sum(size) FROM running t WHERE {ONE_DAY}",
        lambda t, q, b: _total(
            t.mutate(size=t["size"].cumsum(group_by=[t.symbol, t.ts.date()], order_by=t.ts)).filter(
                _.ts >= START, _.ts < END
            )
        ),
    ),
    "One CTE for two days": (
        "WITH daily AS (SELECT day, symbol, max(size) AS size FROM bars GROUP BY 1, 2)"
        " SELECT sum(a.size - b.size) FROM daily a JOIN daily b USING (symbol)"
        " WHERE a.day = DATE '2026-03-09' AND b.day = DATE '2026-03-02'",
        lambda t, q, b: _two_days(b),
    ),
    "Settings in a CTE": (
        "WITH p AS (SELECT DATE '2026-03-09' AS first_day)"
        " SELECT sum(size) FROM bars, p WHERE day BETWEEN first_day AND first_day + 6",
        lambda t, q, b: _with_settings(b),
    ),
    "Days of events": (
        "SELECT sum(size) FROM trades JOIN (VALUES (DATE '2026-01-28'), (DATE '2026-03-18')) e(day) ON ts::DATE = day",
        lambda t, q, b: _events(t),
    ),
    "Trades with their day's bar": (
        f"SELECT sum(b.size) FROM trades t JOIN bars b ON b.symbol = t.symbol AND b.day = t.ts::DATE WHERE {ONE_DAY}",
        lambda t, q, b: _total(_one_day(t).join(b, [("name", "symbol"), "day"])),
    ),
    "Quotes in the hour before each trade": (
        "SELECT sum(q.size) FROM trades t JOIN quotes q"
        f" ON q.symbol = t.symbol AND q.ts BETWEEN t.ts - INTERVAL 1 HOUR AND t.ts WHERE {ONE_DAY}",
        lambda t, q, b: _band(t, q),
    ),
    "Trades that have a quote that day": (
        f"SELECT sum(size) FROM trades t WHERE {ONE_DAY}"
        " AND EXISTS (SELECT 1 FROM quotes q WHERE q.symbol = t.symbol AND q.ts::DATE = t.ts::DATE)",
        lambda t, q, b: _quoted(t, q),
    ),
    "The latest day": (
        "SELECT sum(size) FROM trades WHERE ts::DATE = (SELECT max(day) FROM bars WHERE day >= DATE '2026-03-01')",
        lambda t, q, b: _total(t.filter(_.ts.date() == b.filter(_.day >= dt.date(2026, 3, 1)).day.max())),
    ),
    "ASOF with a tolerance": (
        "SELECT sum(q.size) FROM trades t ASOF LEFT JOIN quotes q"
        f" ON t.symbol = q.symbol AND t.ts >= q.ts AND t.ts - q.ts <= INTERVAL 1 HOUR WHERE {ONE_DAY}",
        lambda t, q, b: _asof(t, q, tolerance=HOUR),
    ),
    "ASOF on a Monday": (
        "SELECT sum(q.size) FROM trades t ASOF LEFT JOIN quotes q"
        f" ON t.symbol = q.symbol AND t.ts >= q.ts WHERE {ONE_DAY}",
        lambda t, q, b: _asof(t, q),
    ),
    "A day of returns, by lag": (
        "WITH moves AS (SELECT day, size - lag(size) OVER (PARTITION BY symbol ORDER BY day) AS size FROM bars)"
        " SELECT sum(size) FROM moves WHERE day = DATE '2026-03-09'",
        lambda t, q, b: _total(
            b.mutate(size=b["size"] - b["size"].lag().over(group_by="symbol", order_by="day")).filter(_.day == DAY)
        ),
    ),
}
