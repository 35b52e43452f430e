table: trades
prompt_version: v1
checks:
  - {name: venues, prompt: "Under 5% of venues are missing", fail: {above: 5%}}
  - {name: repeats, prompt: "No symbol trades twice at the same instant", fail: {above: 0}}
  - {name: notional, prompt: "Total traded value"}
