"""The tables that `tiebreak` and `row_order` name."""

from contextlib import nullcontext

import pyarrow as pa
import pytest

import gateway

ROWS = pa.table({"seq": [2, 1], "ts": [5, 5]})
pytestmark = pytest.mark.parametrize("setting", ["tiebreak", "row_order"])


@pytest.mark.parametrize("slip", ["trade", "Tardes"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_misspelt_table_is_an_error(setting, slip, is_remote, bigquery_proxy):
    tables = {"trades": ROWS}
    connect = bigquery_proxy.connect if is_remote else gateway.connect
    target = bigquery_proxy.create_dataset(tables) if is_remote else tables
    message = f"{setting}: There is no table {slip}. Did you mean trades"
    with connect(target, **{setting: {slip: ["seq"]}}) as gw, pytest.raises(gateway.BadInputError, match=message):
        gw.query("FROM trades")


def test_a_table_with_a_like_name_is_no_slip(setting):
    with gateway.connect({"trades": ROWS, "trades2": ROWS}, **{setting: {"trades2": ["seq"]}}) as gw:
        assert gw.query("SELECT count(*) AS n FROM trades").to_pylist() == [{"n": 2}]


@pytest.mark.parametrize("declared", [["my_trades"], ["fills"], ["trades2", "TRADES"]])
def test_a_table_may_come_later(setting, declared):
    with gateway.connect({"trades": ROWS}, **{setting: {name: ["seq"] for name in declared}}) as gw:
        result = gw.query(f"SELECT seq FROM {declared[0]} ORDER BY ts", tables={declared[0]: ROWS})
        assert list(result.rows()) == [(1,), (2,)]


def test_of_a_settings_file_only_the_row_order_is_held_to_its_target(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trades.csv").write_text("seq\n1\n")
    (tmp_path / "duckbq.toml").write_text(f'target = "."\n{setting} = {{ trade = ["seq"] }}\n')
    with gateway.connect() as gw, pytest.raises(gateway.BadInputError) if setting == "row_order" else nullcontext():
        gw.query("FROM trades").close()
