"""DuckDB over files, a `.duckdb` file or frames."""

from gateway.engines.embedded.engine import EmbeddedEngine

__all__ = ["EmbeddedEngine"]
