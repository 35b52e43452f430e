"""On real BigQuery: `make test-live DATASET=project/dataset`. The same code also runs against the local server."""

import os
from collections import Counter

import pyarrow as pa
import pytest

import gateway
import parity_fixtures
from gateway.engines.bigquery.clients import make_clients
from gateway.parity import read_cases
from tests.support.bigquery_live import Survey

CASES = read_cases(parity_fixtures.CASES)
OPTIONS = {"policy": "research", "max_bytes": "1GB", "timeout": 300}
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.path.stem}/{case.name}")


class Sweep:
    """The parity fixtures, staged by load jobs."""

    def __init__(self, gw):
        self.gw = gw
        self.outcomes = Counter()
        staged = [gw.writer.stage(rows, name=name) for name, rows in parity_fixtures.tables().items()]
        self._unloaded = {reason for table in staged for reason in table.info.table.unsupported.values()}

    def check(self, case):
        """False if the case reads a column that no load job can carry."""
        verdict = self.gw.parity(case.sql, engine="bigquery")
        if verdict.outcome == "refused" and any(reason in verdict.detail for reason in self._unloaded):
            self.outcomes["not loadable"] += 1
            return False
        self.outcomes[str(verdict.outcome)] += 1
        assert verdict.outcome == ("depends on ties" if case.name.startswith("ties-") else "same"), verdict
        return True


@pytest.mark.live
class TestOnBigQuery:
    @pytest.fixture(scope="class")
    @classmethod
    def place(cls):
        return os.environ["DUCKBQ_LIVE_DATASET"].split("/")

    @pytest.fixture(scope="class")
    @classmethod
    def sweep(cls, place):
        with gateway.connect(f"bigquery://{'/'.join(place)}", scratch_dataset=place[1], **OPTIONS) as gw:
            yield Sweep(gw)

    @each_case
    def test_same_answer(self, sweep, case):
        if not sweep.check(case):
            pytest.skip("a column cannot be loaded")

    def test_report(self, place, sweep, capsys):
        with gateway.connect(f"bigquery://{'/'.join(place)}", **OPTIONS) as gw:
            client, _ = make_clients(gw.settings.billing_project or place[0], gw.settings)
            report = Survey(gw, client, ".".join(place), os.environ.get("DUCKBQ_LIVE_TAGGED")).report(sweep.outcomes)
        with capsys.disabled():
            print(f"\n\nPlease send us this report. It names no project, dataset or account.\n\n{report}\n")
        assert not any(alarm in report for alarm in ("NO:", "DIFFERENT"))


class TestOnTheLocalServer:
    @pytest.fixture(scope="class")
    @classmethod
    def sweep(cls, bigquery_server):
        dataset = bigquery_server.create_dataset()
        with bigquery_server.connect(dataset, scratch_dataset=dataset, **OPTIONS) as gw:
            yield Sweep(gw)

    @pytest.fixture(scope="class")
    @classmethod
    def unloadable(cls, bigquery_server):
        """Connections to the fixtures as they are, put straight into the server, and on the reference engine."""
        tables = {name: rows for name, rows in parity_fixtures.tables().items() if "gap" in rows.column_names}
        with (
            bigquery_server.connect(bigquery_server.create_dataset(tables), **OPTIONS) as remote,
            gateway.connect(tables, engine="reference", **OPTIONS) as local,
        ):
            yield remote, local

    @each_case
    def test_same_answer(self, sweep, unloadable, case):
        if not sweep.check(case):
            remote, local = (gw.query(case.sql).to_arrow() for gw in unloadable)
            assert remote.schema == local.schema
            assert sorted(map(repr, remote.to_pylist())) == sorted(map(repr, local.to_pylist()))

    def test_report(self, proxy, connect):
        dataset = proxy.create_dataset({"people": pa.schema({"secret": pa.string()})})
        tagged = {"name": "secret", "type": "STRING", "policyTags": {"names": ["private"]}}
        proxy.service.patch_table({"schema": {"fields": [tagged]}}, proxy.project, dataset, "people")
        gw = connect(dataset)
        report = Survey(gw, proxy.client, f"{proxy.project}.{dataset}", f"{dataset}.people", side=3).report({"same": 2})
        assert report.splitlines()[1:] == [
            "Parity: 2 same",
            "Does the cap hold for a whole script? no, for each statement",
            "Does a LEFT JOIN with no equality run? yes",
            "Does a parameter prune? yes, it reads 1 of 8 days",
            "Does a join prune? no, it reads 8 of 8 days",
            "Is a dry run of a forbidden column denied? not with LIMIT 0",
            "What does a row policy hide? a dry run says None bytes, and the bill None",
            "Do uploads and stored results work with no scratch dataset? yes",
            "Do two merges of one new key at once leave one row? yes",
            "Does a saved table keep its rows and partitions? yes",
            "Bills beside explain:",
            "  every day: same, explained 576 B, read 576 B, billed 10 MiB",
            "  one day: same, explained 144 B, read 144 B, billed 10 MiB",
            "  date_trunc: same, explained 144 B, read 144 B, billed 10 MiB",
            "  a cast: same, explained 288 B, read 288 B, billed 10 MiB",
            "  an interval: same, explained 144 B, read 144 B, billed 10 MiB",
        ]
        assert gw.tables() == ["people"]

    def test_a_failure_is_reported_without_private_names(self, proxy, connect):
        dataset = proxy.create_dataset()
        survey = Survey(connect(dataset), proxy.client, f"{proxy.project}.{dataset}", f"{dataset}.absent", side=1)
        report = survey.report({})
        assert "FAILED: NotFound" in report and "Bills beside explain" in report
        assert not any(name in report for name in (proxy.project, dataset, "absent"))
