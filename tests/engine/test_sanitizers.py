"""The whole engine under AddressSanitizer and UndefinedBehaviorSanitizer, driven from C."""

import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from elina_ext import _build

CLIENT = sorted(Path(__file__).parent.glob("client*.c"))
SANITIZE = ["-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_client_uses_every_exported_call():
    paths = (_build.PACKAGE / "include" / name for name in ("elina_ext.h", "elina_ext_images.h"))
    header = "".join(path.read_text(encoding="utf-8") for path in paths)
    client = "".join(path.read_text(encoding="utf-8") for path in CLIENT)
    calls = re.compile(r"\bel_\w+(?=\()")

    assert set(calls.findall(header)) == set(calls.findall(client))


def test_the_engine_runs_clean_under_the_sanitizers(tmp_path):
    compiler = [*shlex.split(os.environ.get("CC", "cc")), *_build.FLAGS, *SANITIZE]
    includes = [f"-I{folder}" for folder in _build.INCLUDES]

    def compile_one(number, source):
        run(*compiler, *includes, "-c", source, "-o", f"{number}.o", cwd=tmp_path)
        return f"{number}.o"

    sources = [*CLIENT, *_build.SOURCES]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, range(len(sources)), sources))
    run(*compiler, *objects, "-lm", "-o", "client", cwd=tmp_path)

    assert run(tmp_path / "client", "60", cwd=tmp_path).startswith("60 rounds")
