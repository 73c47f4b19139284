"""S-expressions, read without recursion."""

import itertools
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted

MAX_DEPTH = 200

Numbers: TypeAlias = "array[int]"
"""Stand for literals. They join like lists, and numpy reads them in place."""


def numbers(values: Iterable[int] | bytes = ()) -> Numbers:
    return array("i", values)


@dataclass(frozen=True, slots=True)
class Conjunction:
    """An `and` of comparisons with no list inside them, each as the number that the caller gave.

    Long files are nearly all such text, and repeat their comparisons. Each is read only once.
    """

    literals: Numbers


Expression: TypeAlias = "str | list[Expression] | Conjunction"
Meaning = Callable[[Expression], int | None]
"""Numbers a comparison, or declines to. It may raise ValueError."""

COMMENT = re.compile(r";[^\r\n]*")
_AND = re.compile(r"\(\s*+and\s*+(?=\()")
_TWO_CLOSE = re.compile(r"\)(?! \()\s*+\)")  # The look-ahead only rejects the usual case sooner.
_TENTH_INPUT = re.compile(r"\(>= X_(?=\d++(?<=0))")
"""Whole stretches of a box repeat too, and are looked up first. Any cut reads the same."""
_POSITIVE = ("assert", "and", "or")
_BLOCK_CHARACTERS = 1 << 18
"""Text is split into words a block at a time, as they take many times its memory."""


class _Declined(Exception):
    """The text is no plain conjunction."""


class _Remembered(dict[str, bytes]):
    """A function's values. Unlike `functools.cache`, it costs no more than a dictionary."""

    def __init__(self, function: Callable[[str], bytes]) -> None:
        self._function = function

    def __missing__(self, text: str) -> bytes:
        self[text] = value = self._function(text)
        return value


def _reader(meaning: Meaning) -> Callable[[str], Numbers]:
    """What numbers a run of comparisons, given without the bracket that opens the first."""

    def one(text: str) -> bytes:
        inside, bracket, after = text.partition(")")
        if not bracket or after.strip() or (number := meaning([*inside.split()])) is None:
            raise _Declined
        return numbers([number]).tobytes()

    def several(text: str) -> bytes:
        return b"".join(map(known_one, text.split("(")))

    def run(text: str) -> Numbers:
        first, *others = _TENTH_INPUT.split(text)
        return numbers(several(first) + b"".join(map(known_several, others)))

    known_one = _Remembered(one).__getitem__
    known_several = _Remembered(lambda text: several(f">= X_{text}")).__getitem__
    return run


def _tokens(
    text: str, name: str, meaning: Meaning, allowed: Callable[[], bool]
) -> Iterator[Iterable[str | Conjunction]]:
    """Runs of tokens. `allowed` says whether a conjunction may come after those yielded so far."""
    read, done, searched = _reader(meaning), 0, 0
    while opening := _AND.search(text, searched):
        yield from _words(text, done, opening.start())
        done, searched = opening.start(), opening.end()
        if not allowed():
            continue
        if (closing := _TWO_CLOSE.search(text, searched)) is None:
            break
        # Whatever comes of it, this text is not searched again, which keeps the time linear.
        inside, searched = text[searched + 1 : closing.start() + 1], closing.end()
        try:
            found = Conjunction(read(inside))
        except _Declined:
            continue
        except ValueError as error:
            raise InputError(f"{name}, line {line_at(text, done)}: {error}") from None
        yield (found,)
        done = searched
    yield from _words(text, done, len(text))


def _words(text: str, start: int, stop: int) -> Iterator[list[str]]:
    while start < stop:
        end = text.find("(", start + _BLOCK_CHARACTERS, stop)
        end = stop if end < 0 else end
        yield text[start:end].replace("(", " ( ").replace(")", " ) ").split()
        start = end


def commands(text: str, name: str, meaning: Meaning) -> Iterator[list[Expression]]:
    """The outermost lists, in order. `meaning` is only asked about what is asserted to hold."""
    text = COMMENT.sub("", text) if ";" in text else text
    stack: list[list[Expression]] = []
    current: list[Expression] = []
    done = 0

    def asserted() -> bool:
        lists = [*stack[1:], current]
        return bool(stack) and all(one and one[0] in _POSITIVE for one in lists)

    for token in itertools.chain.from_iterable(_tokens(text, name, meaning, asserted)):
        if token == "(":
            stack.append(current)
            current = []
            if len(stack) > MAX_DEPTH:
                cause = f"is nested past the limit of {MAX_DEPTH} levels; flatten it"
                raise InputError(f"{name}, line {line_of(text, done)}: {cause}")
        elif not stack:
            cause = f"{shown(token)} stands outside any command; a comment starts with ;"
            raise InputError(f"{name}, line {line_of(text, done)}: {cause}")
        elif token != ")":
            current.append(token)
        elif len(stack) > 1:
            stack[-1].append(current)
            current = stack.pop()
        else:
            yield current
            current = stack.pop()
            done += 1
    if stack:
        cause = "this command is never closed; the file may be cut short"
        raise InputError(f"{name}, line {line_of(text, done)}: {cause}")


def line_of(text: str, command: int) -> int:
    """The line on which whatever follows that many commands starts."""
    text = COMMENT.sub("", text)
    depth = start = 0
    for token in re.finditer(r"[()]|[^\s()]+", text):
        start = token.start()
        if depth == 0 and command == 0:
            break
        depth += (token[0] == "(") - (token[0] == ")")
        command -= depth == 0
    return line_at(text, start)


def line_at(text: str, place: int) -> int:
    return (
        1 + text.count("\n", 0, place) + text.count("\r", 0, place) - text.count("\r\n", 0, place)
    )


def shown(expression: Expression) -> str:
    """An expression's head, for a message."""
    if isinstance(expression, str):
        return quoted(expression)
    if isinstance(expression, Conjunction):
        return quoted("(and ...)")
    head = expression[0] if expression and isinstance(expression[0], str) else ""
    return quoted(f"({head} ...)")
