"""Markouts: how far the mid price moved, in the trade's favour, a minute after each trade.

Run it as it is for made-up data, or give a target that has `trades` and `quotes`:

    python examples/research.py bigquery://project/dataset
"""

import sys

import gateway
from gateway.demo import market_tables

MARKOUTS = """
WITH marked AS (
    SELECT t.symbol, t.size, if(t.side = 'buy', 1, -1) * ((q.bid + q.ask) / 2 - t.price) / t.price * 1e4 AS basis_points
    FROM trades AS t
    ASOF JOIN quotes AS q ON t.symbol = q.symbol AND t.ts + INTERVAL 1 MINUTE >= q.ts
    WHERE t.size >= $smallest
)
SELECT symbol, count(*) AS trades, round(sum(basis_points * size) / sum(size), 3) AS markout
FROM marked
GROUP BY symbol
ORDER BY symbol
"""

target = sys.argv[1] if len(sys.argv) > 1 else market_tables()
with gateway.connect(target, policy="research", tiebreak={"quotes": ["quote_id"]}, budget="20GB") as gw:
    print("Cost of each query:", gw.explain(MARKOUTS, {"smallest": 1}).cost)
    for smallest in (1, 20):
        print(f"\nTrades of {smallest} lots or more")
        print(gw.query(MARKOUTS, {"smallest": smallest}))
