import os

import pytest

import gateway
from gateway.core.errors import BadInputError
from gateway.core.settings import load_settings, parse_size


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_defaults_are_safe():
    settings = load_settings({})
    assert (settings.policy, settings.max_bytes, settings.time_zone) == ("strict", 100 * 2**30, "UTC")


def test_arguments_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (tmp_path / "duckbq.toml").write_text(
        '\ufeffpolicy = "research"\nmax_bytes = "1GB"\ntimeout = 5\n[tiebreak]\ntrades = ["id"]\n', encoding="utf-8"
    )
    monkeypatch.setenv("DUCKBQ_MAX_BYTES", "2GB")
    monkeypatch.setenv("DUCKBQ_TIMEOUT", "6")
    monkeypatch.setenv("DUCKBQ_NAMES", '{"t": "p.d.t"}')
    settings = load_settings({"timeout": 7, "policy": None})
    assert (settings.policy, settings.max_bytes, settings.timeout) == ("research", 2 * 10**9, 7)
    assert (settings.names, settings.tiebreak) == ({"t": "p.d.t"}, {"trades": ("id",)})


def test_the_file_is_found_above_and_its_target_is_relative_to_it(tmp_path, monkeypatch):
    (tmp_path / "duckbq.toml").write_text('target = "data"')
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "t.csv").write_text("a\n1\n")
    monkeypatch.chdir(tmp_path / "data")
    assert gateway.connect().tables() == ["t"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("policy = ", r"duckbq.toml.*\(at "),
        ("max_byte = 1", "duckbq.toml.*Did you mean max_bytes"),
        ('policy = "loose"', "duckbq.toml.*policy.*loose"),
        ('max_bytes = "lots"', "duckbq.toml.*'lots' is not a size"),
        ("max_bytes = -1", "not a size"),
        ("max_bytes = true", "not a size"),
    ],
)
def test_a_bad_file_names_the_place(tmp_path, text, message):
    (tmp_path / "duckbq.toml").write_text(text)
    with pytest.raises(gateway.BadInputError, match=message):
        load_settings({})


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("DUCKBQ_TIMEOUT", "soon")
    with pytest.raises(gateway.BadInputError, match="DUCKBQ_TIMEOUT"):
        load_settings({})


@pytest.mark.parametrize(
    ("size", "expected"), [(5, 5), (1e9, 10**9), ("50GB", 50 * 10**9), ("1.5 tib", 3 * 2**39), ("10M", 10**7)]
)
def test_sizes(size, expected):
    assert parse_size(size) == expected


@pytest.mark.parametrize("flaw", ["another user", "Anyone can write"])
def test_a_file_that_a_stranger_could_have_written_applies_only_when_named(tmp_path, monkeypatch, flaw):
    path = tmp_path / "duckbq.toml"
    path.write_text('max_bytes = "900TB"')
    monkeypatch.chdir(tmp_path)
    if flaw == "Anyone can write":
        path.chmod(0o666)
    elif os.geteuid() == 0:
        os.chown(path, 4321, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 4321)
    with pytest.raises(BadInputError, match=flaw):
        load_settings({})
    monkeypatch.setenv("DUCKBQ_SETTINGS", str(path))
    assert load_settings({}).max_bytes == 900 * 10**12


def test_a_misspelt_variable_is_not_ignored(monkeypatch):
    monkeypatch.setenv("DUCKBQ_MODEL_TIMEOUT", "5")
    assert load_settings({}).timeout is None
    monkeypatch.setenv("DUCKBQ_MAXBYTES", "1GB")
    with pytest.raises(BadInputError, match="Did you mean DUCKBQ_MAX_BYTES"):
        load_settings({})
