"""Builds the local BigQuery server's environment: it needs a newer Python and an older DuckDB than the project."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

PYTHON_VERSION = "3.13"
REQUIREMENTS = (
    "local-bigquery==0.3.2",
    "duckdb==1.5.5",
    "duckdb-extension-ducklake==1.5.5",
    "duckdb-extension-spatial==1.5.5",
    "sqlglot==30.41.0",
)
ENVIRONMENT = Path(__file__).resolve().parents[2] / ".venvs" / "emulator"
UV = (sys.executable, "-m", "uv")


def server_python(environment=ENVIRONMENT):
    """The environment's interpreter. The first caller builds it; others, in any process, wait."""
    environment = environment.resolve()
    environment.parent.mkdir(parents=True, exist_ok=True)
    python, stamp = environment / "bin" / "python", environment / "requirements.txt"
    wanted = "\n".join(REQUIREMENTS)
    with environment.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
            _run_first_that_works(f"make a Python {PYTHON_VERSION} environment", _ways_to_create(environment))
            _run_first_that_works("install the local BigQuery server", _ways_to_install(python))
            stamp.write_text(wanted)
    return python


def _ways_to_create(environment):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in (f"python{PYTHON_VERSION}", *pyenv.glob(f"versions/{PYTHON_VERSION}*/bin/python")):
        yield [[python, "-m", "venv", "--clear", "--without-pip", environment]]
    shutil.rmtree(environment, ignore_errors=True)  # neither tool below overwrites a half-made folder
    yield [[*UV, "venv", "--python", PYTHON_VERSION, environment]]
    for conda in ("micromamba", "mamba", "conda"):
        channel = ("--override-channels", "--channel", "conda-forge")
        yield [[conda, "create", "--yes", "--prefix", environment, *channel, f"python={PYTHON_VERSION}"]]


def _ways_to_install(python):
    yield [[*UV, "pip", "install", "--python", python, *REQUIREMENTS]]
    # Slower, but only pip knows an index that is named in pip's configuration.
    yield [[python, "-m", "ensurepip"], [python, "-m", "pip", "install", *REQUIREMENTS]]


def _run_first_that_works(goal, ways):
    failures = []
    for commands in ways:
        try:
            for command in commands:
                subprocess.run(command, check=True, capture_output=True, text=True)
        except FileNotFoundError as error:
            failures.append(f"{error.filename}: not found")
        except subprocess.CalledProcessError as error:
            failures.append(f"{' '.join(map(str, error.cmd))}: {error.stderr.strip()[-500:]}")
        else:
            return
    raise RuntimeError("\n".join([f"Could not {goal}. Tried:", *failures]))
