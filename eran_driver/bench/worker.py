"""A worker process: reads one task a line, and writes one reply a line.

It imports a job only when asked, since the peak memory of the commands that it starts cannot be
measured below its own.
"""

import importlib
import json
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eran_driver.bench.provenance import machine
from eran_driver.bench.sources import Source
from eran_driver.errors import InputError


def _answer(request: dict[str, Any]) -> list[dict[str, Any]]:
    sources = {role: Source(Path(path), hashes) for role, (path, hashes) in request["in"].items()}
    job = importlib.import_module(f"eran_driver.bench.jobs.{request['job']}")
    answers = job.run(request["settings"], sources)
    for source in sources.values():
        source.check_unchanged()
    return [asdict(replace(answer, machine=machine())) for answer in answers]


def _listen(requests: "queue.SimpleQueue[str]", scratch: str) -> None:
    """When the parent goes, however it goes, so does this process with all that it started."""
    for line in sys.stdin:
        requests.put(line)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(scratch: str) -> None:
    tempfile.tempdir = scratch
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, scratch), daemon=True).start()
    while True:
        reply: dict[str, object]
        try:
            reply = {"answers": _answer(json.loads(requests.get()))}
        except (InputError, ChildProcessError) as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": traceback.format_exception_only(error)[-1].strip()}
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main(sys.argv[1])
