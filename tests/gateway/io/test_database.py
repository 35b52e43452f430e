import pytest

from gateway.core.settings import parse_size
from gateway.io.database import limit_memory, open_duckdb


@pytest.mark.parametrize(
    ("container_mb", "given", "limit_mb", "threads"),
    [(100, None, 64, 1), (500, None, 125, 1), (1000, None, 375, 5), (64_000, None, 51_200, 16), (500, 450, 450, 7)],
)
def test_a_small_container_leaves_room_for_python(monkeypatch, container_mb, given, limit_mb, threads):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(container_mb))  # DuckDB reads it as it does a container's limit
    with open_duckdb(threads=16) as connection:
        limit_memory(connection, given and given * 10**6)
        settings = "SELECT current_setting('memory_limit'), current_setting('threads')"
        ((size, found),) = connection.execute(settings).fetchall()
    assert (parse_size(size), found) == (pytest.approx(limit_mb * 10**6, rel=0.01), threads)
