"""Validates datasets against a data dictionary in Lectern's format."""

from gateway.checks.dictionary.check import check_data
from gateway.checks.dictionary.findings import Finding, Kind, Reason, Report
from gateway.checks.dictionary.generation import Fault, Generated, generate_data
from gateway.checks.dictionary.loading import load_dictionary
from gateway.checks.dictionary.model import Dictionary, DictionaryError, Field, Schema
from gateway.checks.dictionary.validators import (
    CrossRecordValidator,
    CrossSchemaValidator,
    DictionaryValidator,
    SchemaValidator,
)

__all__ = [
    "CrossRecordValidator",
    "CrossSchemaValidator",
    "Dictionary",
    "DictionaryError",
    "DictionaryValidator",
    "Fault",
    "Field",
    "Finding",
    "Generated",
    "Kind",
    "Reason",
    "Report",
    "Schema",
    "SchemaValidator",
    "check_data",
    "generate_data",
    "load_dictionary",
]
