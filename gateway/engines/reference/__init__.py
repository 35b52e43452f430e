"""Runs the emitted GoogleSQL on local data, with Google's reference implementation."""

from gateway.engines.reference.engine import ReferenceEngine

__all__ = ["ReferenceEngine"]
