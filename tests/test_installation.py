"""Installs the project as a user would, outside the checkout. Run by `make test-wheel`."""

import json
import os
import subprocess
import sys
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


def install(requirement, folder):
    """Returns the new environment's bin folder, having run the demo and a query on a user's own file."""
    run(UV, "venv", "--python", sys.executable, "env", cwd=folder)
    run(UV, "pip", "install", "--python", "env", requirement, cwd=folder)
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
