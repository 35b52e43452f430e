"""The example dictionary's rules in pandera, on Polars. It does not trim, ignore case or report a mistyped cell."""

import sys

import pandera.polars as pandera
import polars
from pandera.errors import SchemaErrors
from pandera.polars import Check, Column


def priced_when_limit(data: pandera.PolarsData) -> polars.LazyFrame:
    return data.lazyframe.select(polars.col("kind").eq_missing("limit") == polars.col("limit_price").is_not_null())


instruments = polars.read_csv(f"{sys.argv[1]}/instrument.tsv", separator="\t", infer_schema=False)
trades = polars.read_csv(f"{sys.argv[1]}/trade.tsv", separator="\t", ignore_errors=True)
instrument = pandera.DataFrameSchema({"symbol": Column(str, Check.str_matches("^[A-Z]{1,6}$"), unique=True)})
trade = pandera.DataFrameSchema(
    {
        "id": Column(int, unique=True),
        "symbol": Column(str, Check.isin(instruments["symbol"].to_list())),
        "account": Column(str, Check.str_matches(r"^AC-\d{6}$"), nullable=True),
        "side": Column(str, Check.isin(["BUY", "SELL"])),
        "kind": Column(str, Check.isin(["limit", "market"]), nullable=True),
        "quantity": Column(int, Check.in_range(1, 100_000), nullable=True, coerce=True),
        "limit_price": Column(float, Check.gt(0), nullable=True, coerce=True),
        "settled": Column(bool, nullable=True),
    },
    checks=Check(priced_when_limit),
)
failures = 0
for schema, frame in ((instrument, instruments), (trade, trades)):
    try:
        schema.validate(frame, lazy=True)
    except SchemaErrors as errors:
        failures += len(errors.failure_cases)
print(failures)
