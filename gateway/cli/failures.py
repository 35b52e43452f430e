"""Turns an exception into a message and an exit code."""

from __future__ import annotations

import os
import sys

from gateway.cli.common import note, print_json
from gateway.core.errors import GatewayError


def report_failure(error: Exception, *, as_json: bool) -> int:
    if os.environ.get("DUCKBQ_TRACEBACK"):
        raise error
    transpiler = sys.modules.get("transpiler")  # if it was never imported, it refused nothing
    details = {}
    if transpiler and isinstance(error, transpiler.TranspilationError):
        message, code = str(error), 1
        details = {name: getattr(error, name) for name in ("construct", "reason", "fallback", "hint", "span")}
    elif isinstance(error, GatewayError):
        message, code = str(error), error.exit_code
    elif (duckdb := sys.modules.get("duckdb")) and isinstance(error, duckdb.Error):
        message, code = str(error), 1
    elif isinstance(error, OSError):
        message, code = f"{error.filename}: {error.strerror}." if error.filename else str(error), 2
    else:
        message, code = f"Unexpected {type(error).__name__}: {error}. DUCKBQ_TRACEBACK=1 shows where.", 2
    note("\n".join([message if code == 1 else f"Error: {message}", *getattr(error, "__notes__", ())]))
    if as_json:
        print_json({"ok": False, "error": {"type": type(error).__name__, "message": message, **details}})
    return code
