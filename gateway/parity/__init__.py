"""Compares DuckDB's answer with that of the emitted GoogleSQL. `Gateway.parity` is the way in."""

from gateway.parity.cases import Case, read_cases
from gateway.parity.evidence import write_evidence
from gateway.parity.verdicts import Outcome, Verdict

__all__ = ["Case", "Outcome", "Verdict", "read_cases", "write_evidence"]
