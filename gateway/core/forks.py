"""A forked child inherits DuckDB's memory but not its threads, so it must neither use nor free what it inherits."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from gateway.core.errors import UnsupportedError

_T = TypeVar("_T")
_spared: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def spared(value: _T) -> _T:
    """No forked child will free this, not even as it exits."""
    _spared[id(value)] = value
    return value


class Owner:
    """The process that made it."""

    def __init__(self) -> None:
        self._id = os.getpid()

    @property
    def is_here(self) -> bool:
        return self._id == os.getpid()

    def check(self) -> None:
        if not self.is_here:
            raise UnsupportedError(
                "This connection was opened before the process forked, and its threads, files and budget stayed "
                "with the parent. Call connect() in each process, or share one connection between threads."
            )


def clean_up(holder: object, work: Callable[[], object]) -> Callable[[], object]:
    """Does the work once: when called, or when the holder or its own process ends."""
    owner = Owner()
    return weakref.finalize(holder, lambda: owner.is_here and work())


class PerProcess(Generic[_T]):
    """Makes its value once in each process that asks for it."""

    def __init__(self, make: Callable[[], _T]) -> None:
        self._make = make
        self._locks: dict[int, threading.Lock] = {}
        self._values: dict[int, _T] = {}

    def __call__(self) -> _T:
        process = os.getpid()
        with self._locks.setdefault(process, threading.Lock()):
            if process not in self._values:
                self._values[process] = spared(self._make())
            return self._values[process]


def _leak() -> None:
    if values := list(_spared.values()):
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(values))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak)
