"""Numbers the variables of several networks, so that what is asserted equal is one variable.

The assertions still stand afterwards. An equality that is used here merely becomes trivial.
"""

import graphlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from eran_driver.specs.vnnlib.formulas import EQUALS
from eran_driver.specs.vnnlib.header import Declaration, Variable
from eran_driver.specs.vnnlib.syntax import Expression


@dataclass(frozen=True)
class Run:
    """One network on one input. Its results are the next columns."""

    network: Declaration
    feeds: tuple[int, ...]
    """The variable that each of its inputs is."""


@dataclass(frozen=True)
class Wiring:
    variables: dict[str, int]
    """By the name of each element, numbered as in `specs.derived`."""
    runs: Sequence[Run]
    inputs: int
    outputs: int


def wired(
    networks: Sequence[Declaration],
    commands: Iterable[Expression],
    identity: Callable[[Declaration], Hashable],
) -> Wiring:
    """Networks of one `identity` are one function, and on one input they run once."""
    inputs = {one.name: _elements(one.inputs) for one in networks}
    results = {one.name: _elements(one.results) for one in networks}
    leaders = _leaders(commands)
    fed, order = _fed(inputs, results, leaders)

    variables: dict[str, int] = {}
    places: dict[str, int] = {}
    for name in (name for one in inputs.values() for name in one if name not in fed):
        variables[name] = ~places.setdefault(leaders.get(name, name), len(places))
    runs, firsts, columns = [], dict[Hashable, int](), 0
    for network in sorted(networks, key=lambda one: order.index(one.name)):
        own = inputs[network.name]
        variables.update((name, variables[fed[name]]) for name in own if name in fed)
        feeds = tuple(variables[name] for name in own)
        sizes = [one.shape for one in network.variables], [one.value for one in network.hidden]
        first = firsts.setdefault((identity(network), repr(sizes), feeds), columns)
        variables.update((name, first + at) for at, name in enumerate(results[network.name]))
        if first == columns:
            runs.append(Run(network, feeds))
            columns += len(results[network.name])
    return Wiring(variables, runs, len(places), columns)


def _elements(variables: Sequence[Variable]) -> list[str]:
    return [name for one in variables for name in one.elements()]


def _orders(expressions: Iterable[Expression]) -> Iterator[tuple[str, str]]:
    """Pairs of names of which the first is asserted outright to be at most the second."""
    for expression in expressions:
        match expression:
            case ["assert" | "and", *parts]:
                yield from _orders(parts)
            case [head, str(left), str(right)] if left[0].isalpha() and right[0].isalpha():
                if head in ("<=", *EQUALS):
                    yield left, right
                if head in (">=", *EQUALS):
                    yield right, left


def _leaders(commands: Iterable[Expression]) -> dict[str, str]:
    """One name for each class of names that are equal."""
    orders, leaders = dict.fromkeys(_orders(commands)), dict[str, str]()

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = leaders[above]
            name = above
        return name

    for left, right in orders:
        if (right, left) in orders:
            leaders[leader(right)] = leader(left)
    return {name: leader(name) for name in leaders}


def _fed(
    inputs: dict[str, list[str]], results: dict[str, list[str]], leaders: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The inputs that are a result of another network, and an order in which all can run."""
    makers = {
        leaders[name]: (network, name)
        for network, names in results.items()
        for name in names
        if name in leaders
    }
    before: dict[str, list[str]] = {network: [] for network in inputs}
    fed: dict[str, str] = {}
    for network, names in inputs.items() if makers else ():
        found = {name: makers[leaders[name]] for name in names if leaders.get(name) in makers}
        for source in dict.fromkeys(source for source, _ in found.values()):
            before[network].append(source)
            try:
                graphlib.TopologicalSorter(before).prepare()
            except graphlib.CycleError:
                before[network].pop()
        fed |= {name: made for name, (source, made) in found.items() if source in before[network]}
    return fed, list(graphlib.TopologicalSorter(before).static_order())
