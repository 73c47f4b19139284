"""usage, in upstream ERAN's tf_verify folder: time_eran.py TIMES.json FLAGS...

Runs ERAN with those flags, and records the CPU seconds, on all threads, of its first analysis of
each region. Left out in its favour: start-up, classifying the image, and repeated analyses.
"""

import importlib
import json
import os
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def main(times: str, *flags: str) -> None:
    sys.path[0] = os.getcwd()
    sys.path.insert(0, "../ELINA/python_interface")
    upstream = importlib.import_module("eran").ERAN
    analyse = upstream.analyze_box
    seconds: dict[bytes, float] = {}

    def timed(self: Any, lower: Any, upper: Any, *more: Any, **named: Any) -> Any:
        start = time.process_time()
        found = analyse(self, lower, upper, *more, **named)
        if not np.array_equal(lower, upper):
            seconds.setdefault(np.array([lower, upper]).tobytes(), time.process_time() - start)
        return found

    upstream.analyze_box = timed
    sys.argv = ["__main__.py", *flags]
    runpy.run_path("__main__.py", run_name="__main__")
    Path(times).write_text(json.dumps(list(seconds.values())))


if __name__ == "__main__":
    main(*sys.argv[1:])
