"""Runs each section of docs/examples.md: its `python` blocks as doctests, and its commands."""

import doctest
import re
import shlex

import pytest

from tests.driver.support import ROOT

_, *SECTIONS = re.split(r"(?m)^## ", (ROOT / "docs" / "examples.md").read_text())
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
OPTIONAL = r"(?:import|from) (torch|sklearn|skl2onnx|pandas)\b"


@pytest.mark.parametrize("section", SECTIONS, ids=lambda text: text.partition("\n")[0])
def test_a_worked_example(section, eran):
    for module in re.findall(OPTIONAL, section):
        pytest.importorskip(module)
    names, blocks = {}, re.findall(r"(?ms)^```(\w*)\n(.*?)^```", section)
    assert blocks and {kind for kind, _ in blocks} <= {"python", "console"}

    for kind, text in blocks:
        if kind == "python":
            test = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
            said = []
            ran = doctest.DocTestRunner(optionflags=FLAGS).run(test, None, said.append, False)
            assert ran.attempted and not ran.failed, "".join(said)
            names = test.globs
            continue
        for shown in text.replace("\\\n", " ").split("$ ")[1:]:
            command, _, wanted = shown.partition("\n")
            program, *flags = shlex.split(command)
            printed = eran(*flags).out
            assert program == "eran"
            assert doctest.OutputChecker().check_output(wanted, printed, FLAGS), printed
