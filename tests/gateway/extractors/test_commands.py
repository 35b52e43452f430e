import json
import os
import shutil
import subprocess
import sys
import weakref

import pyarrow as pa
import pytest

import gateway
from gateway.extractors import revalidate_compiled_extractors
from tests.support.model_server import ModelServer
from tests.support.trading import (
    EXAMPLE,
    FINGERPRINT,
    GRAPH,
    RECIPE,
    REFERENCES,
    compile_plan,
    desk_in,
    fill,
    order,
    order_plan,
    plan_of,
    tamper,
)

EVENTS = [order("p1"), fill("p2"), order("p3", qty="1,200"), order("p4", id="O2"), {"event_type": "heartbeat"}]


@pytest.fixture
def folder(tmp_path, monkeypatch, built):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    write_events(tmp_path, EVENTS)
    return tmp_path


def write_events(folder, events):
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))


@pytest.fixture
def revalidate(duckbq, folder):
    def run(*options, source=("--events-jsonl", "events.jsonl"), limits=None):
        if limits is not None:
            (folder / "limits.json").write_text(limits if isinstance(limits, str) else json.dumps(limits))
            options = (*options, "--thresholds-json", "limits.json")
        fixed = ("--bundles-root", "built", "--reference-extractors-module", "references.py")
        outcome = duckbq("extractors", "revalidate", *fixed, "--report-out", "report.json", *source, *options)
        path = folder / "report.json"
        outcome.document = json.loads(path.read_text()) if path.exists() else None
        path.unlink(missing_ok=True)
        return outcome

    return run


@pytest.mark.parametrize("mirror", ["duckdb", "bigquery"])
def test_the_example_runs_all_five_stages(mirror, request):
    arguments, environment = [], {"PYTHONPATH": str(EXAMPLE.parents[1])}
    if mirror == "bigquery":
        server = request.getfixturevalue("bigquery_server")
        arguments, environment = [server.target(server.create_dataset())], environment | server.environment
    command = [sys.executable, EXAMPLE / "run.py", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Synced {FINGERPRINT}" in done.stdout and "11 nodes and 8 edges" in done.stdout
    assert "1242 lots" in done.stdout and "Revalidated 8 events" in done.stdout


def test_compile_publish_and_sync(duckbq, folder):
    compiled = duckbq("extractors", "compile", "recipe.toml", "--bundles-root", "new", "--json")
    assert (compiled.code, json.loads(compiled.out)["fingerprint"]) == (0, FINGERPRINT)
    assert duckbq("extractors", "sync", "--bundles-root", "synced", "--on", "m.duckdb").code == 2
    assert not (folder / "m.duckdb").exists()
    assert duckbq("extractors", "publish", "--bundles-root", "new", "--on", "m.duckdb").code == 0
    assert duckbq("extractors", "sync", "--bundles-root", "synced", "--on", "m.duckdb").code == 0
    assert desk_in(folder / "synced") == "futures"
    tamper(folder / "new")
    refused = duckbq("extractors", "publish", "--bundles-root", "new", "--on", "m.duckdb", "--json")
    assert (refused.code, json.loads(refused.out)["failures"][0]["code"]) == (1, "bundle_load_failed")
    absent = duckbq("extractors", "sync", "--bundles-root", "synced", "--on", "m.duckdb", "--fingerprint", "0" * 64)
    assert absent.code == 1 and "fingerprint_not_in_table" in absent.out


def test_compile_reports_a_refused_plan_and_a_bad_recipe(duckbq, folder):
    (folder / "order.plan.json").write_text(json.dumps(order_plan("rates")))
    outcome = duckbq("extractors", "compile", "recipe.toml", "--bundles-root", "built")
    assert outcome.code == 1 and "order: compile:parity_failure" in outcome.out and "fill: unchanged" in outcome.out
    (folder / "recipe.toml").write_text('ontologie = "x"')
    outcome = duckbq("extractors", "compile", "recipe.toml", "--bundles-root", "built")
    assert outcome.code == 2 and "recipe.toml" in outcome.err and "ontologie" in outcome.err


def test_compile_asks_the_model_once_for_a_plan_that_the_recipe_lacks(duckbq, folder, monkeypatch):
    recipe = folder / "recipe.toml"
    recipe.write_text(recipe.read_text().replace('plan = "order.plan.json"', ""))
    with ModelServer(order_plan("rates"), plan_of("order")) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        for _ in range(2):
            assert duckbq("extractors", "compile", recipe, "--bundles-root", "new").code == 0
        assert len(server.prompts) == 2 and "limit_price" in server.prompts[0]
    assert desk_in(folder / "new") == "futures"


def test_the_report(revalidate):
    outcome = revalidate()
    report = outcome.document["report"]
    assert (outcome.code, outcome.document["threshold_check"]) == (0, None)
    assert (report["total_events"], report["skipped_events"], report["total_parity_matches"]) == (4, 1, 3)
    assert report["counts_by_event_type"]["order"] == {
        "event_type": "order",
        "total": 3,
        "compiled_unchanged": 2,
        "compiled_filtered": 1,
        "fallback_for_event": 0,
        "compiled_path_faults": 0,
        "parity_matches": 2,
        "parity_divergences": 1,
        "parity_not_checked": 0,
    }
    assert "type_mismatch" in report["sample_decision_divergences"][0]
    assert "('quantity', 1200)" in report["sample_parity_divergences"][0]


def test_thresholds(revalidate):
    assert revalidate(limits={"min_parity_match_rate": 0.75, "max_compiled_filtered_rate": 0.25}).code == 0
    outcome = revalidate("--json", limits={"min_parity_match_rate": 0.99, "max_compiled_filtered_rate": 0})
    assert (outcome.code, json.loads(outcome.out)["ok"]) == (1, False)
    assert outcome.document["threshold_check"]["violations"] == [
        "compiled_filtered_rate 0.2500 > max 0.0000",
        "parity_match_rate 0.7500 < min 0.9900",
    ]


@pytest.mark.parametrize("events", [[], [{"event_type": "heartbeat"}]])
@pytest.mark.parametrize("limits", [None, {"max_fallback_for_event_rate": 0}])
def test_no_events_is_no_pass(revalidate, folder, events, limits):
    write_events(folder, events)
    outcome = revalidate(limits=limits)
    assert outcome.code == 1 and "no events" in outcome.document["threshold_check"]["violations"][0]


def test_a_fault_is_not_checked_for_parity_but_an_empty_result_is(revalidate, folder):
    write_events(folder, [order(span=7), order(without=["id", "sym"])])
    report = revalidate().document["report"]
    names = ("fallback_for_event", "compiled_path_faults", "parity_not_checked", "parity_divergences")
    assert [report[f"total_{name}"] for name in names] == [2, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "limits", "says"),
    [
        (["--events-table", "events"], None, "exactly one"),
        (["--events-jsonl", "absent.jsonl"], None, "absent.jsonl"),
        (["--events-jsonl", "recipe.toml"], None, "recipe.toml, line 1"),
        (["--report-out", "absent/report.json"], None, "absent/report.json"),
        (["--report-out", "events.jsonl"], None, "overwrite"),
        (["--bundles-root", "absent"], None, "absent"),
        (["--fingerprint", "0" * 64], None, "no bundle"),
        (["--reference-extractors-module", "absent.module"], None, "ModuleNotFoundError"),
        (["--reference-extractors-module", "json"], None, "EXTRACTORS"),
        ([], {"min_parity_rate": 1}, "min_parity_rate"),
        ([], {"min_parity_match_rate": True}, "from 0 to 1"),
        ([], {"min_parity_match_rate": 99}, "from 0 to 1"),
        ([], '{"min_parity_match_rate": NaN}', "from 0 to 1"),
        ([], "[]", "limits.json"),
    ],
)
def test_bad_input_exits_2_without_a_report(revalidate, folder, options, limits, says):
    outcome = revalidate(*options, limits=limits)
    assert (outcome.code, outcome.document, list(folder.glob(".*"))) == (2, None, [])
    assert says in outcome.err and "Unexpected" not in outcome.err


def test_choosing_a_fingerprint(revalidate, built):
    inputs = RECIPE.fingerprint_inputs | {"binding_text": ""}
    other = compile_plan(built, plan_of("fill"), fingerprint_inputs=inputs).manifest.fingerprint
    assert "--fingerprint" in revalidate().err
    assert revalidate("--fingerprint", FINGERPRINT).document["report"]["total_events"] == 4
    tamper(built)
    assert revalidate("--fingerprint", other).document["report"]["total_events"] == 1
    for options in ([], ["--fingerprint", FINGERPRINT]):
        outcome = revalidate(*options)
        assert outcome.code == 2 and "plan_hash_mismatch" in outcome.err


def test_events_from_bigquery(revalidate, folder, bigquery_server, monkeypatch):
    for name, value in bigquery_server.environment.items():
        monkeypatch.setenv(name, value)
    dataset = bigquery_server.create_dataset({"events": pa.table({"event_json": list(map(json.dumps, EVENTS))})})

    def query(sql):
        (folder / "events.sql").write_text(sql)
        project = ("--bq-project", bigquery_server.project, "--bq-location", "US")
        return revalidate(source=("--events-bq-query-file", "events.sql", *project))

    assert query(f"SELECT event_json FROM {dataset}.events").document["report"]["total_events"] == 4
    assert "one column" in query(f"SELECT event_json, 1 AS n FROM {dataset}.events").err
    assert query(f"DELETE FROM {dataset}.events WHERE true").code == 2
    table = revalidate(source=("--events-table", "events", "--on", bigquery_server.target(dataset)))
    assert table.document["report"]["total_events"] == 4


def test_revalidation_lets_go_of_events_as_it_streams():
    class Tracked(dict):
        pass

    alive, most = weakref.WeakValueDictionary(), 0

    def events():
        nonlocal most
        for number in range(1000):
            alive[number] = event = Tracked(order(f"p{number}", side=number))
            most = max(most, len(alive))
            yield event

    report = revalidate_compiled_extractors(
        events=events(),
        compiled_extractors=REFERENCES,
        reference_extractors=REFERENCES,
        resolved_graph=GRAPH,
        batch_size=100,
    )
    assert (report.total_compiled_filtered, len(report.sample_parity_divergences)) == (1000, 10)
    assert most <= 200


@pytest.fixture
def run(duckbq, folder):
    def run(*options, on="graph.duckdb"):
        return duckbq("extractors", "run", "recipe.toml", "--bundles-root", "built", "--on", on, "--json", *options)

    return run


def stored(target):
    with gateway.connect(target, policy="research") as gw:
        names = [each.source.split(".", 1)[1] for each in GRAPH.elements]
        return [list(gw.query(f"SELECT * EXCLUDE (extracted_at) FROM {name} ORDER BY ALL").rows()) for name in names]


def test_run_writes_the_same_rows_however_often_and_in_however_many_steps(run, folder):
    events = [
        event | {"timestamp": f"2026-03-02T10:0{at}:00Z"} for at, event in enumerate([order(), fill(), EVENTS[3]])
    ]
    write_events(folder, events)
    assert [run("--events-jsonl", "events.jsonl").code for _ in range(2)] == [0, 0]
    whole = stored("graph.duckdb")
    assert sum(map(len, whole)) == 7

    write_events(folder, events[:1])
    run("--events-jsonl", "events.jsonl", on="steps.duckdb")
    write_events(folder, events)
    for source in (["--events-jsonl", "events.jsonl"], ["--events-table", "events", "--events-on", "events.jsonl"]):
        done = run(*source, "--since", "2026-03-02T11:01+01:00", on="steps.duckdb")
        assert (done.code, json.loads(done.out)["events"]) == (0, 2), done.err
        assert stored("steps.duckdb") == whole
    assert run("--events-jsonl", "events.jsonl", "--since", "2027-01-01").code == 0


@pytest.mark.parametrize(
    ("events", "says"),
    [
        ([order(qty="1,200")], "dropped"),
        ([order(without=["id"])], "no key"),
        ([fill()], "no event made"),
        (EVENTS[4:], ""),
    ],
)
def test_run_fails_if_data_is_left_out(run, folder, events, says):
    recipe = folder / "recipe.toml"
    recipe.write_text(recipe.read_text().replace('references = "references.py"', ""))
    write_events(folder, events)
    done = run("--events-jsonl", "events.jsonl")
    assert done.code == 1 and says in done.out


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--since", "monday"], "--since is 'monday'"),
        (["--since", "2026-01-01"], "timestamp of event 1"),
        (["--events-table", "e"], "either"),
    ],
)
def test_run_names_bad_input(run, options, says):
    done = run("--events-jsonl", "events.jsonl", *options)
    assert done.code == 2 and says in done.err
