# One day of a feed, symbol by symbol. Run it in New York's time zone: the hours below are the exchange's.
table: quotes
filter: day = current_date

views:
  quoted_trades: |
    SELECT t.*, q.bid, q.ask
    FROM (FROM trades WHERE day = current_date) t
    ASOF LEFT JOIN (FROM quotes WHERE day = current_date) q ON t.symbol = q.symbol AND t.ts >= q.ts
  # A symbol that did not trade today has a row too, with no lots.
  volumes: |
    WITH daily AS (
      SELECT symbol, day, sum(size) AS lots, dense_rank() OVER (ORDER BY day DESC) AS age
      FROM trades WHERE day BETWEEN current_date - 40 AND current_date GROUP BY symbol, day
    )
    SELECT symbol,
      coalesce(sum(lots) FILTER (day = current_date), 0) AS lots,
      avg(lots) FILTER (day < current_date AND age <= 21) AS usual
    FROM daily GROUP BY symbol

checks:
  - {schema: {ts: TIMESTAMPTZ, symbol: VARCHAR, seq: BIGINT, bid: DOUBLE, ask: DOUBLE}}
  - {freshness: ts, by: symbol, fail: {above: 15m}}
  - {sequence: seq, by: symbol}
  - {increasing: {column: ts, order: seq}, by: symbol}
  - {jump: {column: bid, order: seq}, by: symbol, fail: {above: 10%}}
  - gap: ts
    by: symbol
    where: &trading_hours ts::TIMESTAMP::TIME BETWEEN '09:30' AND '16:00'
    fail: {above: 45m}
  - {stale: {column: bid, order: ts}, by: symbol, where: *trading_hours, warn: {above: 1h}}
  - {name: inside_the_quote, table: quoted_trades, condition: price BETWEEN bid AND ask, by: symbol}
  - name: volume_against_20_days
    table: volumes
    metric: 100 * sum(lots) / sum(usual)
    unit: percent
    by: symbol
    warn: {below: 50%, above: 300%}
