import ast
import csv
import datetime as dt
import re

import pytest

import gateway

DAYS = [dt.date(2026, 1, 5), dt.date(2026, 3, 22)]


@pytest.fixture
def connect(tmp_path):
    def connect(cells, beside=1, delimiter=","):
        with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([("n", "it's"), *((beside, cell) for cell in cells)])
        return gateway.connect(tmp_path)

    return connect


def values(gw):
    return gw.query("FROM t").to_arrow()["it's"].to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200.50", "999", "-3"], [1200.5, 999.0, -3.0]),
        (["$1,200.50", "-$3.00", "($4.00)"], [1200.5, -3.0, -4.0]),
        (["1,200,300", "7"], [1200300, 7]),
        (["1.200,5", "0,25"], [1200.5, 0.25]),
        (["1\u00a0200", "1'300"], [1200, 1300]),
        (["(71.5)", "−2", "3-", "4"], [-71.5, -2.0, -3.0, 4.0]),
        (["1.5", "NA", "#N/A", "", "2", "1e-05"], [1.5, None, None, None, 2.0, 1e-5]),
        (["5 Jan 2026", "22 March 2026"], DAYS),
        (["05-Jan-26", "22-MAR-26"], DAYS),
        (["Jan 5, 2026", "Mar 22, 2026", "n/a"], [*DAYS, None]),
        (["2026-01-05", "2026-03-22", "NA"], [*DAYS, None]),
        (["2026-01-05 09:30:00", "NA"], [dt.datetime(2026, 1, 5, 9, 30), None]),
        (["9:30 AM", "4:00:59 PM"], [dt.time(9, 30), dt.time(16, 0, 59)]),
        (["1/5/26", "3/22/26"], DAYS),
        (
            ["1/5/2026 9:05", "3/22/2026 4:00:59 PM"],
            [dt.datetime(2026, 1, 5, 9, 5), dt.datetime(2026, 3, 22, 16, 0, 59)],
        ),
    ],
    ids=str,
)
def test_numbers_and_dates_spelt_for_people(connect, cells, expected):
    assert list(map(repr, values(connect(cells)))) == list(map(repr, expected))


def test_other_numbers_show_what_a_mark_means(connect):
    assert values(connect(["1,200", "30"], beside=0.5)) == [1200, 30]
    assert values(connect(["1,200", "30"], beside="0,5", delimiter=";")) == [1.2, 30]


@pytest.mark.parametrize("cells", [["1.200", "30"], ["101.125", "NA"]])
def test_other_numbers_never_make_thousands_of_a_point(connect, cells):
    with pytest.raises(gateway.BadInputError, match=f"'{cells[0]}', where the mark may be"):
        values(connect(cells, beside="0,5", delimiter=";"))


@pytest.mark.parametrize(
    "cells",
    [
        ["7203", "6758", "130A"],
        ["007", "12", "NA"],
        ["3M", "1.5Y", "10Y"],
        ["3 months", "6 months"],
        ["10.0.0.1", "10.0.0.2"],
        ["1.2.10", "1.3.11"],
        ["NA", "EU", "-"],
        ["1,2,3", "4,5"],
        ["5 big 2026", "6 big 2026"],
    ],
    ids=str,
)
def test_codes_and_labels_stay_text(connect, cells):
    assert values(connect(cells)) == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,200", "30"], "'1,200', where the mark may be"),
        (["$5.20", "€10.00"], r"'\$5.20', which is not a plain number"),
        (["5%", "10%"], "'5%'"),
        (["5.2 kg", "10 kg"], "'5.2 kg'"),
        (["1.5", "about 2", "3"], "'about 2'"),
        (["1", "#DIV/0!", "3"], "'#DIV/0!'"),
        (["shares", "1", "3"], "'shares'"),
        (["01/02/26", "13/02/26"], "more than one order"),
        (["5 Jan 2026", "6 Jan 2026", "soon"], "'soon', which is not a date"),
        (["5 Jan 2026", "6 Jan 26"], "'6 Jan 26'"),
    ],
    ids=str,
)
def test_a_doubtful_value_stops_only_the_queries_that_read_its_column(connect, cells, message):
    gw = connect(cells)
    assert gw.query("SELECT sum(n) AS n FROM t").to_pylist() == [{"n": len(cells)}]
    with pytest.raises(gateway.BadInputError, match=f"t.csv: column it's has .*{message}"):
        gw.query('SELECT max("it\'s") FROM t').to_arrow()


@pytest.mark.parametrize("first", ["n,day\n1,\n", "n\n1\n", "n,day\n1,2026-01-05\n"])
def test_a_later_file_is_not_guessed_at(tmp_path, first):
    (tmp_path / "1.csv").write_text(first)
    (tmp_path / "2.csv").write_text("n,day\n2,01/02/2026\n")
    with pytest.raises(gateway.BadInputError, match="column day has '01/02/2026'"):
        gateway.connect({"t": tmp_path}).query("FROM t").to_arrow()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('n,x\n7,"1,200"\n8,30\n', (7, 1200)),
        ("n;x\n0,5;1.200\n8;30\n", (0.5, 1200)),
        ("n,x\n7,01/02/2026\n", (7, dt.date(2026, 2, 1))),
        ("n,x\n7,01/02/2026 10:00:00\n", (7, dt.datetime(2026, 2, 1, 10))),
    ],
)
def test_the_options_that_an_error_offers_settle_it(tmp_path, text, wanted):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(gateway.BadInputError) as raised:
        gateway.connect(path).query("FROM t").to_arrow()
    options = ast.literal_eval(re.search(r"options=({.*})\)", str(raised.value))[1])
    assert next(gateway.connect({"t": gateway.File(path, options=options)}).query("FROM t").rows()) == wanted
