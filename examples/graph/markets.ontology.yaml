ontology: markets
version: 1
entities:
  - name: Instrument
    keys: {primary: [symbol], alternate: [[isin]]}
    properties:
      - {name: symbol, type: string}
      - {name: isin, type: string}
      - {name: lot_size, type: integer}
      - {name: listed_on, type: date}
  - name: Trade
    keys: {primary: [venue, seq]}
    properties:
      - {name: venue, type: string}
      - {name: seq, type: integer}
      - {name: price, type: numeric}
      - {name: traded_at, type: timestamp}
relationships:
  - name: TradeOf
    from: Trade
    to: Instrument
    cardinality: many_to_one
    properties:
      - {name: quantity, type: integer}
