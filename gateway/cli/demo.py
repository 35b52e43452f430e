"""`duckbq demo`."""

from __future__ import annotations

from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

import gateway
from gateway.cli.common import finish, print_table, say
from gateway.core.documents import make_folder
from gateway.core.errors import BadInputError, MissingExtraError
from gateway.render.display import shown_rows

_QUERY = """\
SELECT instrument_id, count(*) AS ticks, round(avg(ask_price - bid_price), 4) AS spread, max(bid_size) AS deepest
FROM MarketTick
WHERE level = 1
GROUP BY instrument_id
ORDER BY spread DESC"""
_REFUSED = "SELECT bid_price - lag(bid_price) OVER (ORDER BY timestamp_ns) FROM MarketTick"


def command(
    save: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Only write the made-up market tables there, as Parquet.")
    ] = None,
) -> None:
    """See one query transpiled, run and compared, and another refused. Needs no account."""
    from gateway.demo import market_tables

    # The user's settings describe other tables, which may have the same names.
    unset: dict[str, Any] = {name: {} for name in ("names", "tiebreak", "row_order", "partitions")}
    with gateway.connect(market_tables(), engine="embedded", policy="strict", time_zone="UTC", **unset) as gw:
        if save:
            _save(gw, save)
        else:
            finish(_tour(gw))


def _save(gw: gateway.Gateway, folder: Path) -> None:
    paths = {name: folder / f"{name}.parquet" for name in gw.tables()}
    if taken := next((path for path in paths.values() if path.exists()), None):
        raise BadInputError(f"{taken} exists already. If the demo wrote it, use it; else choose another folder.")
    make_folder(folder)
    for name, path in paths.items():
        gw.query(f"FROM {name}").to_parquet(path)
        say(f"Wrote {path}")


def _tour(gw: gateway.Gateway) -> bool:
    _step("1. A DuckDB query over made-up ticks", _QUERY)
    _step("2. Its GoogleSQL", gw.transpile(_QUERY).sql)
    say("3. Its rows\n")
    rows = gw.query(_QUERY).to_arrow()
    print_table(rows.column_names, shown_rows(rows))
    say("\n4. DuckDB's rows against the GoogleSQL's, on Google's reference engine\n")
    try:
        verdict = gw.parity(_QUERY)
        ok, text = verdict.ok, f"Parity: {verdict}"
    except MissingExtraError as error:
        ok, text = True, f"Not compared: {error}"
    say(indent(text, "    ") + "\n")
    try:
        gw.query(_REFUSED)
    except gateway.TranspilationError as error:
        _step("5. A refusal, under the strict policy", "\n".join([str(error), *getattr(error, "__notes__", ())]))
    say('Next, on your own files: duckbq query --on FOLDER "SELECT ..."')
    return ok


def _step(title: str, text: str) -> None:
    say(f"{title}\n\n{indent(text, '    ')}\n")
