"""Runs an ERAN checkout's command several times, paying for its imports once.

    python eran_runs.py CHECKOUT RUNS.json

ERAN finds ELINA and its data from the working directory, so start this inside a folder that has
`../ELINA` and `../data`. RUNS.json holds a list of argument lists. For each, one JSON line gives
the exit status, the output, and the seconds spent in ELINA's Python functions.
"""

import gc
import importlib
import json
import os
import runpy
import sys
import tempfile
import time
import traceback

MODULES = (
    "fppoly",
    "zonoml",
    "elina_abstract0",
    "elina_dimension",
    "elina_interval",
    "elina_manager",
)
spent = {"cpu": 0.0, "wall": 0.0}


def timed(function):
    def wrapper(*arguments):
        cpu, wall = time.process_time(), time.perf_counter()
        result = function(*arguments)
        spent["wall"] += time.perf_counter() - wall
        spent["cpu"] += time.process_time() - cpu
        return result

    return wrapper


def time_the_calls():
    prefixes = ("elina_", "fppoly_", "handle_", "get_", "box_", "is_greater", "update_")
    for module in map(importlib.import_module, MODULES):
        for name, value in list(vars(module).items()):
            if (name.startswith(prefixes) or "zono" in name) and callable(value):
                setattr(module, name, timed(value))


def adapt_gurobi():
    """ERAN calls addConstr(left, sense, right), which current Gurobi has only as addLConstr."""
    gurobi = importlib.import_module("gurobipy")

    class Model(gurobi.Model):
        def addConstr(self, *parts, **named):
            return (super().addLConstr if len(parts) > 2 else super().addConstr)(*parts, **named)

    gurobi.Model = Model


def run(command, arguments):
    with tempfile.TemporaryFile("w+") as log:
        stdout, status = os.dup(1), 0
        os.dup2(log.fileno(), 1)
        sys.argv = [command, *arguments]
        try:
            runpy.run_path(os.path.join(command, "__main__.py"), run_name="__main__")
        except Exception:
            traceback.print_exc(file=sys.stdout)
            status = 1
        sys.stdout.flush()
        os.dup2(stdout, 1)
        log.seek(0)
        print(json.dumps({"status": status, "output": log.read(), **spent}), flush=True)


def main(checkout, runs):
    command = os.path.join(checkout, "tf_verify")
    sys.path[:1] = ["../ELINA/python_interface", command]
    importlib.import_module("tensorflow").compat.v1.Session  # noqa: B018 (loads its lazy modules)
    time_the_calls()
    adapt_gurobi()
    gc.freeze()  # ERAN collects after each refinement, which would walk all of TensorFlow
    with open(runs) as file:
        for arguments in json.load(file):
            if not os.fork():
                run(command, arguments)
                os._exit(0)
            if os.wait()[1]:
                print(json.dumps({"status": 2, "output": "crashed", **spent}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
