binding: markets_dev
ontology: markets
target: {backend: bigquery, project: acme, dataset: md}
entities:
  - name: Instrument
    source: instruments
    properties:
      - {name: symbol, column: ticker}
      - {name: isin, column: isin}
      - {name: lot_size, column: lot_size}
      - {name: listed_on, column: listed_on}
  - name: Trade
    source: trades
    properties:
      - {name: venue, column: venue}
      - {name: seq, column: seq}
      - {name: price, column: px}
      - {name: traded_at, column: traded_at}
relationships:
  - name: TradeOf
    source: trade_of
    from_columns: [venue, seq]
    to_columns: [{instrument_ticker: symbol}]
    properties:
      - {name: quantity, column: qty}
