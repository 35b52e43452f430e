"""What can go wrong before a check is judged."""

from gateway.core.errors import BadInputError


class SuiteError(BadInputError):
    """The suite cannot be read or does not make sense. Nothing runs."""


class CheckError(Exception):
    """A check cannot be measured. It gets the status `error`; the others still run."""
