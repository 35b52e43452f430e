"""Installs the project as a user would, outside the checkout. Run by `make test-wheel`."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.wheel
ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
IMPORTS = {
    "bigquery": "import gateway.engines.bigquery",
    "reference": "import gateway; assert gateway.connect({}).parity('SELECT 1').ok",
    "notebook": "import IPython; IPython.InteractiveShell().run_line_magic('load_ext', 'gateway')",
    "sqlalchemy": "import sqlalchemy; sqlalchemy.create_engine('duckbq:///data').connect()",
    "model": "import gateway.model, pydantic_ai.models.openai",
    "airflow": "from gateway.checks.quality.airflow import LLMDataQualityOperator",
}


def run(*command, cwd, code=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["AIRFLOW_HOME"] = str(cwd / "airflow")
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def install(requirement, folder, *options):
    """Returns the new environment's bin folder, having run the demo and a query on a user's own file."""
    run(UV, "venv", "--python", sys.executable, "env", cwd=folder)
    run(UV, "pip", "install", "--python", "env", requirement, *options, cwd=folder)
    tools = folder / "env" / "bin"
    assert "GoogleSQL" in run(tools / "duckbq", "demo", cwd=folder)
    (folder / "data").mkdir()
    pq.write_table(pa.table({"size": [1, 2, 39]}), folder / "data" / "trades.parquet")
    answer = run(
        tools / "duckbq", "query", "--on", "data", "SELECT max(size) AS most FROM trades", "--json", cwd=folder
    )
    assert json.loads(answer)["rows"] == [{"most": 39}]
    return tools


def test_the_wheel_holds_every_file_of_both_packages(wheel):
    tracked = run("git", "ls-files", "gateway", "transpiler", cwd=ROOT).split()
    assert {"gateway/py.typed", "transpiler/py.typed", *tracked} <= set(zipfile.ZipFile(wheel).namelist())


def test_without_extras_each_missing_one_says_what_to_install(wheel, tmp_path):
    tools = install(wheel, tmp_path)
    for extra, arguments in {
        "reference": ["--on", "data", "--engine", "reference"],
        "bigquery": ["--on", "bigquery://project/dataset"],
    }.items():
        message = run(tools / "duckbq", "query", "SELECT 1", *arguments, cwd=tmp_path, code=2)
        assert f"[{extra}]" in message
        assert "Traceback" not in message


@pytest.mark.parametrize("extra", IMPORTS)
def test_each_extra(wheel, tmp_path, extra):
    run(install(f"{wheel}[{extra}]", tmp_path) / "python", "-c", IMPORTS[extra], cwd=tmp_path)


def test_from_a_git_url(tmp_path):
    install(f"duckbq @ git+{ROOT.as_uri()}", tmp_path)


def test_with_the_lowest_versions(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = ["bigquery", "reference", "notebook"]
    declared = project["dependencies"] + [each for name in extras for each in project["optional-dependencies"][name]]
    tools = install(f"duckbq @ {ROOT.as_uri()}", tmp_path, "--resolution", "lowest-direct", *declared)
    assert "pyarrow==21.0.0" in run(UV, "pip", "freeze", "--python", "env", cwd=tmp_path)
    run(tools / "python", "-c", "; ".join(IMPORTS[extra] for extra in extras), cwd=tmp_path)


def test_with_the_compiled_build_of_sqlglot(wheel, tmp_path):
    tools = install(f"{wheel}[reference]", tmp_path, "sqlglot[c]")
    is_compiled = "import sqlglot.generator as module; assert not module.__file__.endswith('.py')"
    run(tools / "python", "-c", f"{is_compiled}; {IMPORTS['reference']}", cwd=tmp_path)


@pytest.mark.parametrize("tool", ["bigframes", "streamlit", "mlflow", "marimo[sql]"])
def test_it_resolves_beside_the_newest_release_of(wheel, tmp_path, tool):
    def chosen(*requirements):
        (tmp_path / "wanted.txt").write_text("\n".join(requirements))
        pins = run(UV, "pip", "compile", "--python", sys.executable, "wanted.txt", cwd=tmp_path)
        return next(line for line in pins.splitlines() if line.startswith(tool.partition("[")[0] + "=="))

    assert chosen(tool, f"duckbq[bigquery,reference,notebook] @ {wheel.as_uri()}") == chosen(tool)
