"""The tables that generated queries read: parity fixtures, lists with NULLs, and a pandas frame."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

import parity_fixtures
from tests.fuzzing.grammar import TABLES

TIEBREAKS = {"fills": ["id"], "quotes": ["seq"], "days": ["day", "symbol"], "numbers": ["id"], "ladders": ["id"], "signals": ["id"]}  # fmt: skip


@cache
def tables():
    ladders = pa.table(
        {
            "id": [3, 1, 6, 2, 5, 4, 7],
            "levels": [[3, None, 1], [], None, [None], [2, 2, 7], [None, 0, None, 25], [1]],
            "venues": [["ES", None], None, ["B"], [], [None, None], ["", "ü", "ES"], ["B", "B"]],
        }
    )
    seen = ["2026-03-08 02:00", "2026-03-08 07:00", None, "2026-03-08 07:00", "2026-11-01 05:30:00.5", "2026-02-01 00:00"]  # fmt: skip
    seen = pd.to_datetime(seen, format="ISO8601").as_unit("ns")
    signals = pd.DataFrame(
        {
            "id": np.array([4, 2, 6, 1, 5, 3], "int32"),
            "seen": seen.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "clock": seen,
            "held": pd.to_timedelta([36, -30, None, 0, 1, 36], unit="h"),
            "weight": [0.5, np.nan, -2.0, np.inf, 0.5, 102.25],
            "lots": pd.array([1, None, 25, -3, 1, 7], "Int64"),
            "symbol": ["ES", None, "NQ", "ü", "ES", ""],
            "side": pd.Categorical(["B", "S", None, "B", "B", "S"]),
            "live": pd.array([True, None, False, True, False, None], "boolean"),
        }
    )
    fixtures = {name: table for name, table in parity_fixtures.tables().items() if name in TABLES}
    return {**fixtures, "ladders": ladders, "signals": signals}
