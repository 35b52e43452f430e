"""Prompts, each with a model-labelled right plan, and rows on which a misreading gives another value."""

import random
from datetime import date

import pyarrow as pa

PROMPTS = {
    "Count the rows": {"metric": "count(*)"},
    "Percentage of rows with no venue": {"rows_where": "venue IS NULL", "unit": "percent"},
    "Fraction of rows, from 0 to 1, with no id": {"rows_where": "id IS NULL", "unit": "fraction"},
    "Count trades with a negative size": {"rows_where": "size < 0"},
    "Count trades whose size is negative or missing": {"rows_where": "size < 0 OR size IS NULL"},
    "How many rows repeat an earlier row's id? Ignore missing ids": {"unique": "id"},
    "Where venue is given, it is only A or B": {"rows_where": "venue NOT IN ('A', 'B')"},
    "Where symbol is given, it is exactly two capital letters": {"rows_where": "NOT symbol SIMILAR TO '[A-Z]{2}'"},
    "Every given venue is a mic in venues": {"references": {"column": "venue", "table": "venues", "to": "mic"}},
    "The largest size": {"metric": "max(size)"},
    "The number of different trading days": {"metric": "count(DISTINCT day)"},
    "Total size on 3 March 2026": {"metric": "sum(size) FILTER (day = DATE '2026-03-03')"},
    "side is either buy or sell": {"rows_where": "side NOT IN ('buy', 'sell')"},
    "Count crossed quotes, where the bid is above the ask": {"rows_where": "bid > ask"},
}
HELD_OUT = {
    "A trade's price may not go past 150": {"rows_where": "price > 150"},
    "How many trades have no symbol?": {"rows_where": "symbol IS NULL"},
    "What is the average price?": {"metric": "avg(price)"},
    "What percentage of trades are on venue C?": {"rows_where": "venue = 'C'", "unit": "percent"},
    "Number of sells of 20 lots or more": {"rows_where": "side = 'sell' AND size >= 20"},
    "The widest spread between ask and bid": {"metric": "max(ask - bid)"},
    "No two trades share both day and id": {"unique": ["day", "id"]},
    "Total traded value, as price times size": {"metric": "sum(price * size)"},
}
"""No instruction or guard was changed for what a model answered to these."""


def market():
    pick = random.Random(1).choices
    columns = {
        "id": [*range(1, 700), *[None] * 30],
        "day": [date(2026, 3, day) for day in range(2, 7)],
        "symbol": [*["ES", "NQ", "CL"] * 5, "es", "ESX", "E1", None],
        "venue": [*"AAAAABBBBCCZ", None],
        "side": [*["buy", "sell"] * 6, "short", None],
        "price": [*(each / 2 for each in range(-10, 360, 5)), None],
        "size": [*range(-4, 40), None, None],
        "bid": [99.0, 99.5, 100.0, 100.5],
        "ask": [100.0, 100.5, 101.0],
    }
    trades = pa.table({name: pick(values, k=1000) for name, values in columns.items()})
    return {"trades": trades, "venues": pa.table({"mic": ["A", "B", "C"]})}
