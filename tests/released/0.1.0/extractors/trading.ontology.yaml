ontology: trading
entities:
  - name: Instrument
    keys: {primary: [symbol]}
    properties:
      - {name: symbol, type: string}
  - name: Order
    keys: {primary: [order_id]}
    properties:
      - {name: order_id, type: string}
      - {name: side, type: string}
      - {name: quantity, type: integer}
      - {name: limit_price, type: double}
      - {name: desk, type: string}
  - name: Fill
    keys: {primary: [venue, seq]}
    properties:
      - {name: venue, type: string}
      - {name: seq, type: integer}
      - {name: price, type: double}
      - {name: filled_at, type: timestamp}
relationships:
  - {name: OrderFor, from: Order, to: Instrument, cardinality: many_to_one}
  - name: FillOf
    from: Fill
    to: Order
    cardinality: many_to_one
    properties:
      - {name: quantity, type: integer}
