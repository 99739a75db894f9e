"""A recorded formula as a flat list of steps, and the one loop that runs such lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ioukit._formulas.primitives import CONDITIONS, Expr

Groups = Sequence[Sequence[Expr]]
Operations = Mapping[str, Callable[..., Any]]
"""What each primitive means on one back end. `constant` gets the literal; `tiny` gets nothing."""


class Step(NamedTuple):
    op: str
    args: tuple[int, ...]
    value: float
    last_use_of: tuple[int, ...]


class Program(NamedTuple):
    """Slots are numbered from the inputs, group by group, on through the steps' results."""

    input_sizes: tuple[int, ...]
    steps: tuple[Step, ...]
    outputs: tuple[tuple[int, ...], ...]

    def is_condition(self, slot: int) -> bool:
        step = slot - sum(self.input_sizes)
        return step >= 0 and self.steps[step].op in CONDITIONS


def in_order(results: Iterable[Expr], known: Iterable[Expr] = ()) -> list[Expr]:
    """The nodes that `results` need beyond the `known` ones, each after its arguments."""
    order = []
    seen = set(known)
    stack = [(node, False) for node in reversed(list(results))]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return order


def record(inputs: Groups, outputs: Groups) -> Program:
    """The steps that lead from `inputs`, which may be any nodes, to `outputs`."""
    given = [node for group in inputs for node in group]
    results = [node for group in outputs for node in group]
    nodes = in_order(results, given)
    slot = {node: index for index, node in enumerate(given + nodes)}
    last_user = {arg: node for node in nodes for arg in node.args}
    steps = []
    for node in nodes:
        spent = {slot[arg] for arg in node.args if last_user[arg] is node and arg not in results}
        args = tuple(slot[arg] for arg in node.args)
        steps.append(Step(node.op, args, node.value, tuple(sorted(spent))))
    return Program(
        tuple(map(len, inputs)),
        tuple(steps),
        tuple(tuple(slot[node] for node in group) for group in outputs),
    )


def run(program: Program, operations: Operations, *inputs: Sequence[Any]) -> list[list[Any]]:
    """Run the steps on any kind of value: arrays, compiler registers or names in source text."""
    slots = [value for group in inputs for value in group]
    for op, args, value, last_use_of in program.steps:
        operands = [value] if op == "constant" else [slots[index] for index in args]
        slots.append(operations[op](*operands))
        for index in last_use_of:
            slots[index] = None  # Frees whole arrays on the eager back end.
    return [[slots[index] for index in group] for group in program.outputs]


def terms_of(own: Sequence[Expr], results: Sequence[Expr]) -> list[Expr]:
    """The last nodes on the way to `results` that depend on the inputs `own` and no others.

    For a matrix these are the terms worth computing once per box instead of once per pair.
    """
    nodes = in_order(results)
    mine = set(own)
    foreign: set[Expr] = set()
    for node in nodes:
        if (node.op == "input" and node not in mine) or not foreign.isdisjoint(node.args):
            foreign.add(node)
        elif not mine.isdisjoint(node.args):
            mine.add(node)
    terms: dict[Expr, None] = {}
    needed = [arg for node in nodes if node in foreign for arg in node.args] + list(results)
    for node in needed:  # Grows as it goes: a truth value is not stored, but what it tests is.
        if node in mine and node.op in CONDITIONS:
            needed.extend(node.args)
        elif node in mine:
            terms[node] = None
    return list(terms)
