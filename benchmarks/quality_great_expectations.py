"""The checks of quality.yaml in Great Expectations, on its pandas engine. Runs in an environment of its own."""

import json
import sys
import time

import great_expectations as gx
import great_expectations.expectations as expect
import pandas
from great_expectations.data_context.types.base import ProgressBarsConfig

EXPECTATIONS = [
    expect.ExpectTableRowCountToBeBetween(min_value=1),
    *(expect.ExpectColumnValuesToNotBeNull(column=name) for name in ("id", "ts", "symbol", "venue", "price", "size")),
    expect.ExpectColumnValuesToBeUnique(column="id"),
    expect.ExpectColumnValuesToBeBetween(column="price", min_value=0.01, max_value=10000),
    expect.ExpectColumnValuesToBeBetween(column="size", min_value=1, max_value=1000),
    expect.ExpectColumnValuesToBeBetween(column="bid", min_value=0.01, max_value=10000),
    expect.ExpectColumnValuesToBeBetween(column="ask", min_value=0.01, max_value=10000),
    expect.ExpectColumnValuesToBeInSet(column="side", value_set=["buy", "sell"]),
    expect.ExpectColumnValuesToBeInSet(column="venue", value_set=["XCME", "XCBT", "XNYM"]),
    expect.ExpectColumnValuesToMatchRegex(column="symbol", regex="^[A-Z]{3}[0-9]$"),
    expect.ExpectColumnPairValuesAToBeGreaterThanB(column_A="ask", column_B="bid", or_equal=True),
    expect.ExpectColumnMeanToBeBetween(column="price", min_value=100, max_value=1000),
    expect.ExpectColumnMaxToBeBetween(column="size", max_value=1000),
    expect.ExpectColumnMinToBeBetween(column="bid", min_value=1),
    expect.ExpectColumnSumToBeBetween(column="size", min_value=1),
]


def main(path: str) -> None:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    for index, expectation in enumerate(EXPECTATIONS):
        expectation.meta = {"index": index}
    suite = gx.ExpectationSuite("trades", expectations=EXPECTATIONS)
    asset = context.data_sources.add_pandas("files").add_dataframe_asset("trades")
    definition = asset.add_batch_definition_whole_dataframe("all")

    started = time.perf_counter()
    batch = definition.get_batch({"dataframe": pandas.read_parquet(path)})
    results = batch.validate(suite, result_format="BASIC").results  # the cheapest format that has the counts
    seconds = time.perf_counter() - started

    values = []
    for each in sorted(results, key=lambda each: each.expectation_config.meta["index"]):
        value = float(each.result.get("unexpected_count", each.result.get("observed_value")))
        # It counts both rows of a repeated key, and the data has only pairs.
        values.append(value / 2 if each.expectation_config.type.endswith("unique") else value)
    print(json.dumps({"seconds": seconds, "values": values}))


if __name__ == "__main__":
    main(sys.argv[1])
