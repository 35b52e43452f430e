table: trades
checks:
  - {name: rows, row_count: true, fail: {below: 1}}
  - {name: busts, metric: "count(*) FILTER (size < 0)", warn: {above: 0}, fail: {above: 10}}
  - {not_null: venue, fail: {above: 5%}}
  - {unique: id}
  - {range: {column: price, min: 0.01}}
  - {accepted_values: {column: side, values: [buy, sell]}}
  - {pattern: {column: symbol, regex: '[A-Z]{2}[FGHJKMNQUVXZ]\d'}}
  - {references: {column: venue, table: venues, to: mic}}
  - {name: positive_size, condition: size > 0, warn: {above: 0}}
  - {freshness: ts}
