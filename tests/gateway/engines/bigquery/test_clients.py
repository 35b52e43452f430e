import json
from unittest import mock

import google.auth
import grpc
import pytest
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError
from google.cloud.bigquery_storage_v1 import BigQueryReadClient

import gateway
from gateway.core.settings import Settings
from gateway.engines.bigquery import clients
from gateway.engines.bigquery.clients import bounded_transport


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    """Stands in for the search, which would ask a metadata server."""

    def search(*arguments, **options):
        raise DefaultCredentialsError("Your default credentials were not found. To set them up, see the guide.")

    monkeypatch.setattr(google.auth, "default", search)


def test_missing_credentials_give_one_line():
    with pytest.raises(gateway.CredentialsError, match=r"^No usable .*were not found\)\. Run `gcloud auth [^\n]*$"):
        gateway.connect("bigquery://project/dataset")


def test_both_clients_get_the_credentials_that_were_found(monkeypatch):
    """The clients are mocks, as real ones would point at Google."""
    found = object()
    monkeypatch.setattr(google.auth, "default", lambda scopes: (found, None))
    monkeypatch.delenv("BIGQUERY_EMULATOR_HOST", raising=False)
    with (
        mock.patch.object(clients.bigquery, "Client") as rest,
        mock.patch.object(clients, "BigQueryReadClient") as read,
    ):
        assert clients.make_clients("payer", Settings()) == (rest.return_value, read.return_value)
    rest.assert_called_once_with("payer", found)
    read.assert_called_once_with(credentials=found, transport=bounded_transport)


def test_the_command_reaches_a_local_server_with_no_credentials(duckbq, proxy, dataset, monkeypatch, tmp_path):
    for name, value in proxy.environment.items():
        monkeypatch.setenv(name, value)
    output = tmp_path / "rows.jsonl"
    outcome = duckbq("query", "--on", proxy.target(dataset), "SELECT id FROM medium ORDER BY id", "-o", output)
    assert outcome.code == 0, outcome.err
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == list(range(25_000))
    assert "ReadRows" in proxy.methods


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("bigquery://p/d", {"endpoint": "http://server.invalid:9050"}, "on this machine"),
        ("bigquery://p/d", {"endpoint": "http://127.0.0.1:1@server.invalid"}, "on this machine"),
        ("bigquery://p/d", {"storage_endpoint": "server.invalid:9060"}, "on this machine"),
        ("bigquery://p/d", {"endpoint": None}, "without endpoint"),
        ("bigquery://p/d", {"labels": {"Team": "x"}}, "no BigQuery label"),
        ("bigquery://p/d", {"billing_project": "a/b"}, "not a project id"),
        ("bigquery://p/d/t", {}, "bigquery://project/dataset"),
        ("bigquery://", {}, "bigquery://project/dataset"),
    ],
)
def test_bad_settings_are_refused_before_any_request(proxy, target, options, message):
    local = {"endpoint": proxy.endpoint, "storage_endpoint": proxy.storage_endpoint}
    with pytest.raises(gateway.BadInputError, match=message):
        gateway.connect(target, **local | options)
    assert proxy.calls == []


def test_jobs_and_read_sessions_belong_to_the_billing_project(connect, proxy):
    gw = connect(client=None, endpoint=proxy.endpoint, billing_project="payer", location="US")
    assert gw.query("SELECT id FROM medium").to_arrow().num_rows == 25_000
    (query,) = (call for call in proxy.calls if call.method == "jobs.query")
    assert (query.path.split("/")[-2], query.body["location"]) == ("payer", "US")
    assert proxy.bodies("CreateReadSession")[0].parent == "projects/payer"


def test_the_users_own_clients_stay_open(connect):
    connect().close()
    assert connect().query("SELECT id FROM medium").to_arrow().num_rows == 25_000


def test_the_transport_meant_for_google_has_a_fixed_window(connect, proxy, monkeypatch):
    seen = {}

    def without_tls(target, credentials, *, options, **rest):
        seen.update(options, target=target)
        return grpc.insecure_channel(proxy.storage_endpoint, options)

    monkeypatch.setattr(grpc, "secure_channel", without_tls)
    local = {"api_endpoint": proxy.storage_endpoint}
    credentials = AnonymousCredentials()
    storage_client = BigQueryReadClient(credentials=credentials, client_options=local, transport=bounded_transport)
    result = connect(storage_client=storage_client).query("SELECT id FROM medium")
    assert (result.to_arrow().num_rows, result.statistics.transport) == (25_000, "storage")
    assert (seen["grpc.http2.bdp_probe"], seen["grpc.max_receive_message_length"]) == (0, -1)
