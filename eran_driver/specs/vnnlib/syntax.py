"""S-expressions, read without recursion."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted

MAX_DEPTH = 200

Expression: TypeAlias = "str | list[Expression]"

_COMMENT = re.compile(r";[^\r\n]*")


def commands(text: str, name: str) -> Iterator[list[Expression]]:
    """The outermost lists, in order."""
    tokens = _COMMENT.sub("", text).replace("(", " ( ").replace(")", " ) ").split()
    stack: list[list[Expression]] = []
    current: list[Expression] = []
    done = 0
    for token in tokens:
        if token == "(":
            stack.append(current)
            current = []
            if len(stack) > MAX_DEPTH:
                cause = f"is nested past the limit of {MAX_DEPTH} levels; flatten it"
                raise InputError(f"{name}, line {line_of(text, done)}: {cause}")
        elif not stack:
            cause = f"{quoted(token)} stands outside any command; a comment starts with ;"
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
    text = _COMMENT.sub("", text)
    depth = start = 0
    for token in re.finditer(r"[()]|[^\s()]+", text):
        start = token.start()
        if depth == 0 and command == 0:
            break
        depth += (token[0] == "(") - (token[0] == ")")
        command -= depth == 0
    return len(re.findall(r"\r\n?|\n", text[:start])) + 1


def shown(expression: Expression) -> str:
    """An expression's head, for a message."""
    if isinstance(expression, str):
        return quoted(expression)
    head = expression[0] if expression and isinstance(expression[0], str) else ""
    return quoted(f"({head} ...)")
