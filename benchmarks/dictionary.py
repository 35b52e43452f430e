"""Dictionary validation beside Lectern and pandera: findings, time and memory. Needs Node and npm."""

from __future__ import annotations

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.dictionary_support.cases import random_case
from benchmarks.harness import DUCKBQ, ROOT, best_seconds, duration, is_quick, print_markdown, ratio, run_process
from gateway.checks.dictionary import DictionaryValidator, Finding, check_data, generate_data

EXAMPLE = ROOT / "examples/dictionary/dictionary.json"
PEERS = Path(__file__).with_name("dictionary_support")
LECTERN_HOME, PANDERA_HOME = ROOT / ".venvs/lectern", ROOT / ".venvs/pandera"
NODE = {"NODE_PATH": str(LECTERN_HOME / "node_modules"), "NODE_OPTIONS": "--max-old-space-size=8192"}
PARENTS = 50_000


def install_peers() -> None:
    if not (LECTERN_HOME / "node_modules/@overture-stack").exists():
        options = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", str(LECTERN_HOME)]
        subprocess.run(["npm", "install", *options, "@overture-stack/lectern-validation@2.1.0"], check=True)
    if not list(PANDERA_HOME.glob("lib/*/site-packages/pandera")):
        subprocess.run([sys.executable, "-m", "venv", PANDERA_HOME], check=True)
        subprocess.run([PANDERA_HOME / "bin/pip", "install", "--quiet", "pandera[polars]==0.37.1"], check=True)


def lectern(mode: str, *folders: Path) -> list[str | Path]:
    return ["node", PEERS / "lectern.js", mode, *folders]


def generate(folder: Path, rows: int, faults: int) -> Path:
    generate_data(EXAMPLE, folder, rows={"instrument": min(rows, PARENTS), "trade": rows}, faults=faults)
    shutil.copy(EXAMPLE, folder)
    return folder


def repeated(source: Path, folder: Path, times: int) -> Path:
    """The same trades again under new ids, which is far quicker than inventing them."""
    shutil.copytree(source, folder)
    header, *lines = (source / "trade.tsv").read_text().splitlines(keepends=True)
    trades = [(int(number), rest) for number, _, rest in (line.partition("\t") for line in lines)]
    with (folder / "trade.tsv").open("w") as stream:
        stream.write(header)
        for offset in range(0, times * len(trades), len(trades)):
            stream.writelines(f"{offset + number}\t{rest}" for number, rest in trades)
    return folder


def write_case(folder: Path, seed: int) -> Path:
    dictionary, data = random_case(seed, 200, composite=False)  # Lectern tests those a column at a time
    folder.mkdir()
    (folder / "dictionary.json").write_text(json.dumps(dictionary))
    for name, records in data.items():
        lines = [records[0].keys(), *(record.values() for record in records)]
        (folder / f"{name}.tsv").write_text("".join("\t".join(line) + "\n" for line in lines), encoding="utf-8")
    return folder


def differences(folders: list[Path]) -> tuple[int, list[tuple[Any, ...]]]:
    """How many findings Lectern has, and those that only one side has."""
    total, apart = 0, []
    for folder, line in zip(
        folders, run_process(lectern("findings", *folders), env=NODE).output.splitlines(), strict=True
    ):
        found: list[Finding] = []
        check_data(folder / "dictionary.json", folder, on_finding=found.append)
        ours = Counter((f.schema, f.line, f.field, f.reason.value, tuple(f.restrictions or ())) for f in found)
        theirs = Counter((*head, tuple(restrictions)) for *head, restrictions in json.loads(line))
        total += theirs.total()
        apart += [(folder.name, "duckbq", *each) for each in (ours - theirs).elements()]
        apart += [(folder.name, "Lectern", *each) for each in (theirs - ours).elements()]
    return total, apart


def compare_findings(work: Path, faulty: Path, cases: int) -> None:
    groups = {
        "Generated trades with known faults": [faulty],
        f"{cases} random dictionaries, awkward cells": [
            write_case(work / f"case{seed}", seed) for seed in range(cases)
        ],
    }
    results = {name: differences(folders) for name, folders in groups.items()}
    rows = [(name, f"{total:,}", len(apart)) for name, (total, apart) in results.items()]
    print_markdown("Dictionary findings", ("Data", "Lectern's findings", "Differences"), rows)
    if apart := [each for _, found in results.values() for each in found]:
        raise SystemExit(f"The findings differ, first in {apart[:5]}")


def ours(folder: Path) -> list[str | Path]:
    return [*DUCKBQ, "check", "data", EXAMPLE, folder, "--json"]


def time_processes(folders: dict[str, Path], rounds: int) -> None:
    rows = []
    for name, folder in folders.items():
        commands = (ours(folder), [PANDERA_HOME / "bin/python", PEERS / "with_pandera.py", folder])
        runs = [[run_process(command, exits=(0, 1)) for command in commands] for _ in range(rounds)]
        mine, pandera = (min(each, key=lambda run: run.seconds) for each in zip(*runs, strict=True))
        peer = run_process(lectern("count", folder), env=NODE)
        if sum(json.loads(mine.output)["counts"].values()) != int(peer.output) or not pandera.output.strip().isdigit():
            raise SystemExit(f"The runs on {name} did not do the same work.")
        shown = [f"{duration(run.seconds)}, {run.peak_mb:.0f} MB" for run in (mine, peer, pandera)]
        rows.append((name, *shown, ratio(peer.seconds, mine.seconds), ratio(mine.seconds, pandera.seconds)))
    headers = ("Trades", "duckbq", "Lectern", "pandera", "Lectern / duckbq", "duckbq / pandera")
    print_markdown("`duckbq check data`, whole process", headers, rows)


def time_scale(folders: dict[int, Path]) -> None:
    runs = {rows: run_process(ours(folder), exits=(0, 1)) for rows, folder in folders.items()}
    table = [
        (f"{rows:,}", duration(r.seconds), duration(r.seconds / rows * 1e6), f"{r.peak_mb:.0f} MB")
        for rows, r in runs.items()
    ]
    print_markdown("Growth", ("Trades", "Time", "For each million", "Peak memory"), table)


def time_submit(folder: Path) -> None:
    with (folder / "trade.tsv").open(newline="") as stream:
        records = [(record, str(number)) for number, record in enumerate(csv.DictReader(stream, delimiter="\t"))]

    def submit_all() -> None:
        with DictionaryValidator(EXAMPLE) as validator:
            for record, name in records:
                validator.submit("trade", record, name)

    mine = len(records) / best_seconds({"duckbq": submit_all}, rounds=3)["duckbq"]
    theirs = 1 / min(map(float, run_process(lectern("records", *[folder] * 3), env=NODE).output.split()))
    headers = ("duckbq, indexing keys too", "Lectern", "duckbq / Lectern")
    print_markdown(
        "One record at a time, per second", headers, [(f"{mine:,.0f}", f"{theirs:,.0f}", ratio(mine, theirs))]
    )


def main() -> None:
    quick = is_quick(__doc__)
    install_peers()
    base = 2_000 if quick else 100_000
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        valid, faulty = generate(work / "valid", base, 0), generate(work / "faulty", base, base // 1000)
        compare_findings(work, faulty, cases=3 if quick else 40)
        large = repeated(faulty, work / "large", 10)
        folders = {
            "100": generate(work / "small", 100, 5),
            f"{base * 10:,}, valid": repeated(valid, work / "large_valid", 10),
            f"{base * 10:,}, 0.1% spoiled": large,
        }
        time_processes(folders, rounds=1 if quick else 5)
        time_scale({base * 10: large, base * 100: repeated(faulty, work / "largest", 100)})
        time_submit(valid)


if __name__ == "__main__":
    main()
