"""What does a DuckDB statement do here?

A real DuckDB holds the catalog, with an empty stand-in for each remote table. `router` decides what each statement
needs, and ends with one that DuckDB can run without reading a stand-in.
"""

from gateway.sessions.session import Session

__all__ = ["Session"]
