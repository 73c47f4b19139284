"""Runs tasks on a Dask cluster. Their files travel with them, so no disk need be shared."""

import atexit
import functools
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from eran_driver.bench.pool import Finished, Pool
from eran_driver.bench.provenance import code_hash
from eran_driver.bench.tasks import ERROR, Answer, Task
from eran_driver.errors import InputError

CONNECT_SECONDS = 10


@functools.cache
def _host() -> tuple[Pool, str]:
    """A Dask worker's own pool, and the hash of its copy of the driver."""
    pool = Pool()
    atexit.register(pool.close)
    return pool, code_hash("*.py")


def _run_there(task: Task, contents: Mapping[str, bytes], driver: str) -> list[Answer]:
    pool, installed = _host()
    if installed != driver:
        return task.failed(ERROR, 0, "a Dask worker has another release of eran; install this one")
    with tempfile.TemporaryDirectory(prefix="eran-") as scratch:
        sources = {}
        for role, source in task.sources.items():
            for name, digest in source.hashes.items():
                copy = Path(scratch, role, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(contents[digest])
            sources[role] = replace(source, path=Path(scratch, role, source.path.name))
        return pool.run(replace(task, sources=sources))


def run_on_cluster(tasks: Mapping[str, Task], address: str, say: Callable[[str], None]) -> Finished:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs Dask; run pip install ".[dask]"') from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}; check the address") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.nthreads():
            say(f"{address} has no workers yet; waiting for one")
        # Submitted, not scattered: the scheduler can then replace copies that die with a worker.
        files, keys, driver = {}, {}, code_hash("*.py")
        for key, task in tasks.items():
            contents = {}
            for source in task.sources.values():
                for name, digest in source.hashes.items():
                    if digest not in files:
                        data = (source.path.parent / name).read_bytes()
                        files[digest] = client.submit(bytes, data, pure=False)
                    contents[digest] = files[digest]
            # In a partial, Dask leaves the task's own dictionaries alone.
            run = functools.partial(_run_there, task)
            keys[client.submit(run, contents, driver, pure=False)] = key
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                answers = future.result()
            except Exception as error:  # Whatever the cluster raises costs this task alone.
                answers = tasks[keys[future]].failed(ERROR, 0, f"on the cluster: {error!r}")
            yield keys[future], answers
