"""The tables that `tiebreak` and `row_order` name."""

from contextlib import nullcontext

import pyarrow as pa
import pytest

import gateway

ROWS = pa.table({"seq": [2, 1], "ts": [5, 5]})
pytestmark = pytest.mark.parametrize("setting", ["tiebreak", "row_order"])


@pytest.mark.parametrize("slip", ["trade", "Tardes"])
def test_a_misspelt_table_is_an_error(setting, slip):
    with pytest.raises(gateway.BadInputError, match=f"{setting}: There is no table {slip}. Did you mean trades"):
        gateway.connect({"trades": ROWS}, **{setting: {slip: ["seq"]}})


@pytest.mark.parametrize("declared", [["my_trades"], ["fills"], ["trades2", "TRADES"]])
def test_a_table_may_come_later(setting, declared):
    with gateway.connect({"trades": ROWS}, **{setting: {name: ["seq"] for name in declared}}) as gw:
        result = gw.query(f"SELECT seq FROM {declared[0]} ORDER BY ts", tables={declared[0]: ROWS})
        assert list(result.rows()) == [(1,), (2,)]


def test_of_a_settings_file_only_the_row_order_is_held_to_its_target(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trades.csv").write_text("seq\n1\n")
    (tmp_path / "duckbq.toml").write_text(f'target = "."\n{setting} = {{ trade = ["seq"] }}\n')
    with pytest.raises(gateway.BadInputError) if setting == "row_order" else nullcontext():
        gateway.connect().close()
