"""What one emission knows and gathers, at hand for every function without passing through each."""

from __future__ import annotations

from contextvars import ContextVar

from msgspec import Struct, field

from transpiler.query import Parameter, Scan


class Context(Struct):
    time_zone: str
    encodes: bool = False
    """Whether the result can carry a list that holds a NULL."""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    scans: list[Scan] = field(default_factory=list)
    variables: int = 0
    subqueries: int = 0
    unnests_structs: bool = False
    """A subquery over structs sees their fields by name, which would capture a bare column of the same name."""

    def variable(self) -> str:
        """A name that no column has: those that start with an underscore are always qualified."""
        self.variables += 1
        return f"_v{self.variables}"


current: ContextVar[Context] = ContextVar("emission")
