"""Hosts the WebAssembly build of the reference engine, which speaks protobuf through its memory."""

from __future__ import annotations

import ctypes
import os
import re
import threading
from collections.abc import Callable
from typing import Any

import tzdata
import wasmtime
from zetasql.wasi import get_wasm_path

from gateway.core.errors import QueryFailedError, UnsupportedError
from gateway.core.forks import Owner, PerProcess
from gateway.engines.waiting import Waiter
from gateway.render.progress import progress

_SIZE_BYTES = 8
# Faults of this engine's own, and functions that only BigQuery has: they say nothing about the query.
_OUT_OF_REACH = re.compile(
    r"^Code: (?:8|12|13),"  # resource exhausted, unimplemented, internal
    r"|Unsupported built-in|Out of memory|Out of stack"
    r"|Function not found: (?i:max_by|min_by|contains_substr)\b"
)


class Runtime:
    """One instance serves the whole process. Hold `lock` while using it."""

    def __init__(self) -> None:
        config = wasmtime.Config()
        config.cache = True
        config.epoch_interruption = True
        config.shared_memory = True
        self._engine = wasmtime.Engine(config)
        with progress("Compiling the reference engine, which happens once"):
            self._module = wasmtime.Module.from_file(self._engine, get_wasm_path())
        self.lock = threading.RLock()
        self.generation = 0
        """Counts restarts, each of which forgets every catalog."""
        self._start()

    def call(
        self, method: str, request: bytes, timeout: float | None = None, is_closed: Callable[[], bool] = lambda: False
    ) -> bytes:
        try:
            with Waiter(self._engine.increment_epoch, timeout, is_closed) as waiter:
                return waiter.wait_for(lambda: self._exchange(method, request))
        except (QueryFailedError, UnsupportedError):
            raise
        except BaseException as error:
            self._start()  # it was stopped in the middle of its work
            if isinstance(error, wasmtime.Trap | wasmtime.WasmtimeError):
                raise UnsupportedError("The query or its data is too large for the reference engine.") from None
            raise

    def _start(self) -> None:
        system = wasmtime.WasiConfig()
        system.preopen_dir(os.path.join(tzdata.__path__[0], "zoneinfo"), "/usr/share/zoneinfo")
        self._store = wasmtime.Store(self._engine)
        self._store.set_wasi(system)
        self._store.set_epoch_deadline(1)
        linker = wasmtime.Linker(self._engine)
        linker.define_wasi()
        self._exports: Any = linker.instantiate(self._store, self._module).exports(self._store)
        self._invoke("_initialize")
        self.generation += 1

    def _exchange(self, method: str, request: bytes) -> bytes:
        """One block holds a slot for the reply's size, then the request."""
        block = self._invoke("wasm_malloc", _SIZE_BYTES + len(request))
        if not block:
            raise UnsupportedError("The data is too large for the reference engine.")
        ctypes.memmove(self._address(block) + _SIZE_BYTES, request, len(request))
        reply = self._invoke(f"ZetaSqlLocalService_{method}", block + _SIZE_BYTES, len(request), block)
        size = int.from_bytes(self._read(block, 4), "little")
        self._invoke("wasm_free", block)
        if reply:
            content = self._read(reply, size)
            self._invoke("wasm_free", reply)
            return content
        text = self._read(self._invoke("wasm_get_last_error"), self._invoke("wasm_get_last_error_size"))
        message = " ".join(text.decode(errors="replace").split())
        status, message = message, message.partition("Message: ")[2] or message
        if _OUT_OF_REACH.search(status):
            raise UnsupportedError(f"The reference engine cannot run this: {message}")
        raise QueryFailedError(message)

    def _invoke(self, function: str, *arguments: int) -> int:
        return self._exports[function](self._store, *arguments) or 0

    def _address(self, pointer: int) -> int:
        # Memory moves when it grows, and pointers arrive as signed integers.
        return ctypes.addressof(self._exports["memory"].data_ptr().contents) + pointer % 2**32

    def _read(self, pointer: int, size: int) -> bytes:
        return ctypes.string_at(self._address(pointer), size)


_started_by: list[Owner] = []


@PerProcess
def shared_runtime() -> Runtime:
    if any(not owner.is_here for owner in _started_by):  # wasmtime's pools of threads are not made again
        raise UnsupportedError(
            "The reference engine ran before this process forked, and cannot run here. "
            "Start workers with multiprocessing.get_context('spawn')."
        )
    _started_by.append(Owner())
    return Runtime()
