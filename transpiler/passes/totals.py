"""A grand total is a row even when there are no rows to total, but GoogleSQL's grouping sets then give none."""

from __future__ import annotations

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Constant, Expression, Measure, integer, substitute
from transpiler.ir.rebuild import rebuild


def split_off_totals(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Aggregate, _split)


def _split(node: rel.Aggregate) -> rel.Relation:
    """The other sets, UNION ALL a plain aggregate for each empty set."""
    if not node.sets or all(node.sets):
        return node
    shared, _ = rel.share(node.input, "grouped_rows")
    source = rel.outputs(node.input)
    others = [each for each in node.sets if each]
    parts = [others] * bool(others) + [[] for each in node.sets if not each]
    branches = [_branch(node, sets, shared, source) for sets in parts]
    return rel.SetOperation("union", False, branches, rel.outputs(node))


def _branch(node: rel.Aggregate, sets: list[list[int]], shared: rel.Shared, source: list[Column]) -> rel.Branch:
    reference = rel.refer(shared)
    renamed = dict(zip(source, reference.columns, strict=True))
    keys = list(node.groups.items())
    used = sorted({index for each in sets for index in each})
    groups = {rel.copy_of(keys[index][0]): substitute(keys[index][1], renamed) for index in used}
    grouped = dict(zip(used, groups, strict=True))
    items: list[Expression] = [grouped.get(index) or Constant(key.type, None) for index, (key, _) in enumerate(keys)]
    measures: dict[Column, Measure] = {}
    for column, measure in node.measures.items():
        if measure.name == "grouping" and isinstance(position := measure.args[0], Constant):
            if position.value not in used or len(sets) == 1:
                items.append(integer(int(position.value not in used)))
                continue
            copy = replace(measure, args=(integer(used.index(position.value)),))
        else:
            copy = measure.reading(renamed)
        items.append(made := rel.copy_of(column))
        measures[made] = copy
    positions = [[used.index(index) for index in each] for each in sets] if len(sets) > 1 else None
    columns = {rel.copy_of(column): item for column, item in zip(rel.outputs(node), items, strict=True)}
    return rel.Branch(rel.Extend(rel.Aggregate(reference, groups, measures, positions), columns), list(columns))
