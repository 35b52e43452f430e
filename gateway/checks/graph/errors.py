"""What graph validation raises."""

from __future__ import annotations

from gateway.checks.graph.report import ValidationReport
from gateway.core.errors import BadInputError, GatewayError


class GraphInputError(BadInputError):
    """An ontology, a binding or a graph cannot be read. The message names the place."""


class InvalidGraphError(GatewayError, ValueError):
    """A graph was not written because it fails validation."""

    exit_code = 1

    def __init__(self, report: ValidationReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        first = self.report.failures[0]
        return (
            f"Nothing was written: the graph fails validation, first with {first.code} at {first.path}: {first.detail}"
        )
