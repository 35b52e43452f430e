format: 1
checks:
- name: venues
  table: trades
  rows_where: venue IS NULL
  unit: percent
- name: repeats
  table: trades
  unique:
  - symbol
  - ts
  unit: number
- name: notional
  table: trades
  metric: sum(price * size)
  unit: number
planned_for:
  prompt_version: v1
  prompts:
    venues:
      text: Under 5% of venues are missing
    repeats:
      text: No symbol trades twice at the same instant
    notional:
      text: Total traded value
  schemas:
    trades:
      id: BIGINT
      day: DATE
      ts: TIMESTAMP
      symbol: VARCHAR
      venue: VARCHAR
      side: VARCHAR
      price: DOUBLE
      size: BIGINT
