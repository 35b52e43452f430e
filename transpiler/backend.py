"""From a Substrait plan to GoogleSQL: the policy and the emitter see nothing but the plan."""

from __future__ import annotations

from msgspec import Struct
from substrait.plan_pb2 import Plan

from transpiler.emit.context import Context
from transpiler.emit.result import emit_query
from transpiler.ir.relations import Root
from transpiler.plan.read import read_plan
from transpiler.policy import Policy
from transpiler.query import Parameter, Scan
from transpiler.rewrites.filters import push_filters
from transpiler.rewrites.prune import prune


class Emitted(Struct, frozen=True):
    sql: str
    parameters: tuple[Parameter, ...]
    scans: tuple[Scan, ...]
    root: Root
    """The plan after the rewrites."""


def check_and_emit(plan: Plan, policy: Policy) -> Emitted:
    root, notes = read_plan(plan)
    policy.check(notes.constructs, notes.functions)
    push_filters(root, notes.time_zone)
    context = Context(notes.time_zone)
    sql = emit_query(root, prune(root), context, encode=notes.encode)
    # A translation may read a parameter's value, such as a pattern, and never write the parameter itself.
    parameters = tuple(each for each in context.parameters.values() if f"@{each.name}" in sql)
    return Emitted(sql, parameters, tuple(context.scans), root)
