"""The function table. Importing a module of this package declares its family of functions."""

from importlib import import_module
from pkgutil import iter_modules

from transpiler.registry import FUNCTIONS

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")

__all__ = ["FUNCTIONS"]
