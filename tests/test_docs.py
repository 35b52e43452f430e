"""Runs the examples in the README and the docs, each page in a folder of its own."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest
from sqlalchemy.dialects import registry

registry.register("duckbq", "gateway.sqlalchemy_dialect", "Dialect")  # as installing the package does
ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<skipped><!-- not run: .+ -->\n+)?"
    r"```(?P<language>\w*)(?: title=\"(?P<file>[^\"]+)\")?\n(?P<code>(?s:.*?))^```$",
    re.MULTILINE,
)


def commands(script):
    """Each `duckbq` command's arguments, with the exit codes allowed: that of `# exits N`, else 0, or 1 for a check."""
    lines = iter(script.replace("\\\n", " ").splitlines())
    for line in lines:
        if line.startswith("duckbq "):
            while not is_complete(line):
                line += "\n" + next(lines)
            words = shlex.split(line, comments=True)
            ends = [at for at, word in enumerate(words) if word in ("|", ">")]
            stated = re.search(r"# exits (\d)", line)
            usual = {0, 1} if words[1] == "check" else {0}
            yield words[1 : min(ends, default=None)], {int(stated[1])} if stated else usual


def is_complete(line):
    try:
        shlex.split(line, comments=True)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, duckbq):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block["skipped"]:
            continue
        if block["file"]:
            (tmp_path / block["file"]).write_text(block["code"], encoding="utf-8")
        elif block["language"] == "python":
            exec(compile("\n" * text.count("\n", 0, block.start("code")) + block["code"], page, "exec"), vars(module))
        elif block["language"] == "sh":
            for arguments, codes in commands(block["code"]):
                done = duckbq(*arguments)
                assert done.code in codes, f"duckbq {shlex.join(arguments)}\n{done.out}{done.err}"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)", re.sub(r"`[^`\n]*`", "", prose))
    assert [path for path, _ in links if not (page.parent / path).exists()] == []
    assert [(path, to) for path, to in links if to and to not in anchors(page.parent / (path or page.name))] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
