import re
import shlex
from pathlib import Path

README = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")


def test_the_output_shown_is_the_real_output(duckbq, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    duckbq("demo", "--save", "data")
    shown = re.findall(r"^duckbq (.+)\n```\n\n```(?:sql|text)\n((?s:.+?))```", README, re.MULTILINE)
    assert len(shown) == 2
    for command, output in shown:
        done = duckbq(*shlex.split(command, comments=True))
        assert done.out + done.err == output
