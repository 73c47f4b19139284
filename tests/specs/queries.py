"""Writes VNN-LIB 2.0 queries, and reads what `eran verify` answers."""

from pathlib import Path

import numpy as np

from eran_driver.cli import main


def network(name, inputs, outputs, kind="real", extra="", hidden=""):
    """Its variables are X<name> and Y<name>."""
    return (
        f"(declare-network {name} {extra} (declare-input X{name} {kind} {list(inputs)}) {hidden}"
        f"(declare-output Y{name} {kind} {list(outputs)}))\n"
    )


def boxed(variable, count, low=0, high=1):
    return [
        f"(and (>= {variable}[{at}] {low}) (<= {variable}[{at}] {high}))" for at in range(count)
    ]


def query(networks, *assertions):
    return f"(vnnlib-version <2.0>)\n{networks}" + "".join(f"(assert {a})\n" for a in assertions)


def answer(capsys, text, *flags, timeout=20, **files):
    """The first line, and the tensors that follow it. A refusal gives its message."""
    Path("query.vnnlib").write_text(text)
    named = [f"--network={name}={path}" for name, path in files.items()]
    status = main(["verify", "query.vnnlib", f"--timeout={timeout}", "--numproc=1", *named, *flags])
    out, err = capsys.readouterr()
    if status:
        assert (status, out) == (2, "")
        return err, {}
    first, *lines = out.splitlines()
    tensors = {}
    while lines:
        name, kind, shape = lines[0].split()
        size = int(np.prod([int(one) for one in shape.strip("[]").split(",") if one]))
        values, lines = list(map(float, lines[1 : size + 1])), lines[size + 1 :]
        tensors[name] = np.array(values, np.float32 if kind == "float32" else np.float64)
    return first, tensors
