"""What can go wrong outside the transpiler. Each message is one line that says what to do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.core.text import format_bytes


class GatewayError(Exception):
    """The base of every error here."""

    exit_code = 2
    bytes_billed: int | None = 0
    """What the job or query that failed has billed. None if that is unknown: the budget then takes the worst case."""


class BadInputError(GatewayError, ValueError):
    """A setting, argument or file cannot be used. The message names the cause and the place."""


class TableNotFoundError(GatewayError):
    """No such table."""


class DatasetNotFoundError(TableNotFoundError):
    """No such dataset."""


class CredentialsError(GatewayError):
    """There are no credentials, or they have expired."""


class PermissionDeniedError(GatewayError):
    """The credentials lack a permission."""


class UnavailableError(GatewayError):
    """The service could not be reached within the retry deadline."""

    bytes_billed = None


class UnsupportedError(GatewayError):
    """This engine or target cannot do that."""


class ClosedError(GatewayError):
    """The connection or result has been closed."""

    bytes_billed = None


class QueryFailedError(GatewayError):
    """The engine rejected the query, or it failed while running."""

    bytes_billed = None


class QueryTimeoutError(GatewayError, TimeoutError):
    """The query passed its time limit and was cancelled."""

    bytes_billed = None


class IncompleteResultError(GatewayError):
    """The rows received are not the rows that the job produced."""

    bytes_billed = None


class StaleSchemaError(GatewayError):
    """A table changed since it was described. The gateway describes it again and retries once."""


class OverCapError(GatewayError):
    """The query would bill more bytes than allowed, so it did not run."""

    exit_code = 1

    def __init__(self, size: int | None, cap: int, setting: str = "max_bytes") -> None:
        super().__init__(size, cap, setting)
        self.size = size
        self.cap = cap
        self.setting = setting

    def __str__(self) -> str:
        size = "more" if self.size is None else f"{format_bytes(self.size)}, more"
        limit = "left in the budget" if self.setting == "budget" else "cap"
        return (
            f"The query would bill {size} than the {format_bytes(self.cap)} {limit}. Read fewer columns or partitions, "
            f"or raise {self.setting}= in connect(), duckbq.toml or DUCKBQ_{self.setting.upper()}."
        )


class MissingExtraError(GatewayError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{error.name} is not installed. Run: pip install 'duckbq[{extra}]'") from None
