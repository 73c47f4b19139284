"""Command lines whose abbreviations keep their meaning when a later release adds flags."""

import argparse
import re
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from eran_driver.errors import InputError

_NEGATIVE = re.compile(r"-\.?\d.*[eE/.].*")
_KNOWN_TO_ARGPARSE = re.compile(r"-\d*\.\d+")


class Parser(argparse.ArgumentParser):
    """`releases` holds, for each release from the first, the flags that it added.

    A prefix means the flag that it matches in the earliest of them, and draws a warning. Flags
    that are in no release yet come last. Bad flags raise InputError.
    """

    def __init__(self, *, releases: Sequence[str], **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self.releases = [[f"--{name}" for name in names.split()] for names in releases]
        self.given: list[str] = []
        """The full names of the flags in the last command line, whatever their values."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    @property
    def flags(self) -> list[str]:
        return [flag for flag in self._option_string_actions if flag.startswith("--")]

    def meanings(self, written: str) -> list[str]:
        """The flags that a word may stand for: one, unless it is unknown or ambiguous."""
        if written in self.flags:
            return [written]
        for flags in (*self.releases, self.flags):
            if found := [flag for flag in flags if flag.startswith(written)]:
                return found
        return []

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        end = words.index("--") if "--" in words else len(words)
        self.given = []
        return self.parse_args([*map(self._in_full, words[:end]), *words[end:]])

    def _in_full(self, word: str) -> str:
        if _NEGATIVE.fullmatch(word) and not _KNOWN_TO_ARGPARSE.fullmatch(word):
            return f" {word}"  # argparse would take -1e-3 for a flag.
        written, equals, value = word.partition("=")
        found = self.meanings(written) if re.fullmatch(r"--[\w-]+", written) else []
        if len(found) > 1:
            self.error(f"ambiguous option: {written} could match {', '.join(found)}")
        if not found:
            return word
        if found[0] != written:
            warnings.warn(f"{written} is taken for {found[0]}; write it in full", stacklevel=1)
        self.given += found
        return found[0] + equals + value

    def glance(self, words: Sequence[str]) -> dict[str, str]:
        """The value that follows each flag, in a command line that may not parse."""
        values = {}
        for word, following in zip(words, [*words[1:], "-"], strict=False):
            written, equals, value = word.partition("=")
            found = self.meanings(written) if written.startswith("--") else []
            if len(found) == 1 and (equals or not following.startswith("-")):
                values[found[0].removeprefix("--")] = value if equals else following
        return values
