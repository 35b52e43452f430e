"""Asks a real project what BigQuery's documentation leaves open: `make test-live DATASET=project/dataset`."""

import contextlib
import datetime as dt
import importlib.metadata
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

from google.api_core.exceptions import BadRequest, Forbidden, GoogleAPICallError
from google.cloud import bigquery

import gateway
from gateway.core.text import format_bytes

MIB = 2**20
DAYS = 8
TICKS = """CREATE TABLE {name} PARTITION BY DATE(ts) OPTIONS (expiration_timestamp = {soon}) AS
SELECT TIMESTAMP_ADD(TIMESTAMP '2026-01-01 00:00:00+00', INTERVAL day * 86400 + second SECOND) AS ts, k, k / 8 AS price
FROM UNNEST(GENERATE_ARRAY(0, {days} - 1)) AS day, UNNEST(GENERATE_ARRAY(1, {side})) AS second,
  UNNEST(GENERATE_ARRAY(1, {side})) AS k"""
SMALL = "CREATE TABLE {name} OPTIONS (expiration_timestamp = {soon}) AS SELECT TIMESTAMP '2026-01-02 00:00:01+00' AS ts"
SOON = "TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)"
BILLED_FILTERS = {
    "every day": "TRUE",
    "one day": "ts >= TIMESTAMPTZ '2026-01-02' AND ts < TIMESTAMPTZ '2026-01-03'",
    "date_trunc": "date_trunc('day', ts) = TIMESTAMPTZ '2026-01-03'",
    "a cast": "ts::DATE BETWEEN DATE '2026-01-04' AND DATE '2026-01-05'",
    "an interval": "ts + INTERVAL 1 HOUR > TIMESTAMPTZ '2026-01-08 12:00:00'",
}


class Survey:
    """Its tables expire in a day, and are dropped when it ends. A day of ticks has `side` squared rows."""

    def __init__(self, gw, client, dataset, tagged_table=None, side=1200):
        self.gw = gw
        self.client = client
        self.dataset = dataset
        self.tagged_table = tagged_table
        self.side = side
        self._made = []

    def report(self, parity_outcomes):
        """Names no project, dataset or account."""
        try:
            self.ticks = self._create(TICKS, days=DAYS, side=self.side)
            questions = [getattr(self, name) for name in vars(Survey) if name.startswith("ask_")]
            answers = [f"{question.__doc__} {_answer(question)}" for question in questions]
            bills = [f"  {name}: {_answer(self._bill, condition)}" for name, condition in BILLED_FILTERS.items()]
        finally:
            for name in self._made:
                self.client.delete_table(f"{self.dataset}.{name}", not_found_ok=True)
        versions = (f"{name} {importlib.metadata.version(name)}" for name in ("duckbq", "google-cloud-bigquery"))
        counts = ", ".join(f"{count} {outcome}" for outcome, count in parity_outcomes.items()) or "not run"
        text = "\n".join(
            [
                f"{', '.join(versions)}, {dt.date.today()}",
                f"Parity: {counts}",
                *answers,
                "Bills beside explain:",
                *bills,
            ]
        )
        for private in (r"[\w.+-]+@[\w.-]+", *map(re.escape, f"{self.dataset}.{self.tagged_table or ''}".split("."))):
            text = re.sub(rf"(?<![\w-]){private}(?![\w-])", "…", text) if private else text
        return text

    def ask_about_the_cap_on_a_script(self):
        """Does the cap hold for a whole script?"""
        small = self._create(SMALL)
        try:
            self._run(f"SELECT max(ts) FROM {small}; SELECT min(ts) FROM {small}", maximum_bytes_billed=15 * MIB)
        except GoogleAPICallError as error:
            if "bytes billed" not in error.message:
                raise
            return "yes"
        return "no, for each statement"

    def ask_about_outer_joins(self):
        """Does a LEFT JOIN with no equality run?"""
        small = self._create(SMALL)
        try:
            self._run(f"SELECT count(b.ts) FROM {small} AS a LEFT JOIN {small} AS b ON a.ts < b.ts")
        except BadRequest as error:
            return f"no: {_brief(error)}"
        return "yes"

    def ask_about_parameters(self):
        """Does a parameter prune?"""
        moment = bigquery.ScalarQueryParameter("moment", "TIMESTAMP", dt.datetime(2026, 1, 2, 0, 0, 1, tzinfo=dt.UTC))
        return self._days_read(f"SELECT count(*) FROM {self.ticks} WHERE ts = @moment", query_parameters=[moment])

    def ask_about_joins(self):
        """Does a join prune?"""
        return self._days_read(f"SELECT count(*) FROM {self.ticks} JOIN {self._create(SMALL)} USING (ts)")

    def ask_about_policy_tags(self):
        """Is a dry run of a forbidden column denied?"""
        if not self.tagged_table:
            return "not tried: pass TAGGED=dataset.table, a table with a column that you may not read"
        try:
            self._run(f"SELECT * FROM `{self.tagged_table}` LIMIT 0", dry_run=True)
        except Forbidden:
            return "yes, even with LIMIT 0"
        with contextlib.suppress(Forbidden, BadRequest):
            self._run(f"SELECT * FROM `{self.tagged_table}`", dry_run=True)
            return "no"
        return "not with LIMIT 0"

    def ask_about_row_policies(self):
        """What does a row policy hide?"""
        small = self._create(SMALL)
        ((account,),) = self._run("SELECT SESSION_USER()").result()
        kind = "serviceAccount" if account.endswith("gserviceaccount.com") else "user"
        self._run(
            f"CREATE ROW ACCESS POLICY mine ON {small} GRANT TO ('{kind}:{account}') FILTER USING (ts IS NOT NULL)"
        )
        sql = f"SELECT max(ts) FROM {small}"
        estimate, bill = self._run(sql, dry_run=True).total_bytes_processed, self._run(sql).total_bytes_billed
        return f"a dry run says {estimate} bytes, and the bill {bill}"

    def ask_about_temporary_tables(self):
        """Do uploads and stored results work with no scratch dataset?"""
        with self.gw.writer.stage({"k": [1, 2]}) as staged, self.gw.session() as con:
            uploaded = list(self.gw.query("SELECT sum(k) FROM s", tables={"s": staged}).rows())
            con.sql(f"CREATE TEMP TABLE kept AS FROM {self._create(SMALL)}")
            stored = con.sql("SELECT count(ts) FROM kept").fetchall()
        return "yes" if (uploaded, stored) == ([(3,)], [(1,)]) else f"NO: {uploaded} and {stored}"

    def ask_about_rivals(self):
        """Do two merges of one new key at once leave one row?"""
        small = self._create(SMALL)
        with (
            self.gw.writer.stage({"ts": [dt.datetime(2030, 1, 1, tzinfo=dt.UTC)]}) as rows,
            ThreadPoolExecutor() as pool,
        ):
            list(pool.map(self.gw.writer.merge, [[gateway.Merge(small, rows, ["ts"])]] * 2))
        ((count,),) = self.gw.query(f"SELECT count(*) - 1 FROM {small}").rows()
        return "yes" if count == 1 else f"NO: {count} rows"

    def ask_about_saving(self):
        """Does a saved table keep its rows and partitions?"""
        sql, name = f"SELECT ts, [k] AS l, 1.25 AS d FROM {self.ticks} WHERE k = 1", self._new_name()
        saved = self.gw.writer.save(sql, name, partition_by="ts").total_rows, self.gw.describe(name).partition_columns
        return "yes" if saved == (DAYS * self.side, ("ts",)) else f"NO: {saved}"

    def _bill(self, condition):
        sql = f"SELECT sum(k) FROM {self.ticks} WHERE {condition}"
        explained, statistics = self.gw.explain(sql).bytes, self.gw.query(sql).statistics
        due = max(-(-explained // MIB), 10) * MIB
        verdict = "same" if (statistics.bytes_processed, statistics.bytes_billed) == (explained, due) else "DIFFERENT"
        sizes = map(format_bytes, (explained, statistics.bytes_processed, statistics.bytes_billed))
        return "{}, explained {}, read {}, billed {}".format(verdict, *sizes)

    def _days_read(self, sql, **options):
        days = round(self._run(sql, **options).total_bytes_processed / (8 * self.side**2))
        return f"{'yes' if days < DAYS else 'no'}, it reads {days} of {DAYS} days"

    def _new_name(self):
        self._made.append(f"duckbq_live_{uuid.uuid4().hex[:12]}")
        return self._made[-1]

    def _create(self, template, **values):
        name = self._new_name()
        self._run(template.format(name=name, soon=SOON, **values))
        return name

    def _run(self, sql, **options):
        given = {"default_dataset": self.dataset, "maximum_bytes_billed": 1024 * MIB, "use_query_cache": False}
        job = self.client.query(sql, bigquery.QueryJobConfig(**given | options), job_retry=None)
        if not job.dry_run:
            job.result()
            job.reload()
        return job


def _answer(question, *arguments):
    try:
        return question(*arguments)
    except Exception as error:  # one open question must not cost the other answers
        return f"FAILED: {type(error).__name__}: {_brief(error)}"


def _brief(error):
    return re.sub(r"\S*https?://\S+", "", " ".join(str(error).split()))
