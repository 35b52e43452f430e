binding: trading_dev
ontology: trading
target: {backend: bigquery, project: my-project, dataset: trading}
entities:
  - name: Instrument
    source: instruments
    properties:
      - {name: symbol, column: ticker}
  - name: Order
    source: orders
    properties:
      - {name: order_id, column: order_id}
      - {name: side, column: side}
      - {name: quantity, column: qty}
      - {name: limit_price, column: limit_px}
      - {name: desk, column: desk}
  - name: Fill
    source: fills
    properties:
      - {name: venue, column: venue}
      - {name: seq, column: seq}
      - {name: price, column: px}
      - {name: filled_at, column: filled_at}
relationships:
  - {name: OrderFor, source: order_for, from_columns: [order_id], to_columns: [ticker]}
  - name: FillOf
    source: fill_of
    from_columns: [venue, seq]
    to_columns: [order_id]
    properties:
      - {name: quantity, column: qty}
