import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver.support import chain, dense, saved
from tests.specs.queries import network, query

SCRIPTS = Path(__file__).resolve().parents[2] / "vnncomp"


@pytest.mark.parametrize("script", ["install_tool.sh", "prepare_instance.sh", "run_instance.sh"])
def test_another_version_of_the_interface_is_refused(script):
    done = subprocess.run([SCRIPTS / script, "v2"], capture_output=True, text=True)
    assert done.returncode == 1 and "usage" in done.stderr


def test_an_instance_is_passed_on_whole_and_an_old_result_never_stands(tmp_path):
    installed = tmp_path / ".venv/bin/eran"
    installed.parent.mkdir(parents=True)
    installed.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    os.chmod(installed, 0o755)
    script = shutil.copy(SCRIPTS / "run_instance.sh", tmp_path)
    results = tmp_path / "out put.txt"
    results.write_text("unsat\n")

    command = [script, "v1", "acasxu", "a net.onnx", "a spec.vnnlib", results, "116"]
    passed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    assert dict(zip(passed[::2], passed[1::2], strict=True)) == {
        "--netname": "a net.onnx",
        "--vnn_lib_spec": "a spec.vnnlib",
        "--domain": "refinepoly",
        "--complete": "true",
        "--timeout_complete": "116",
        "--results_file": str(results),
    }
    assert results.read_text() == "error\n"


def test_an_instance_of_2026_is_prepared_and_answered(tmp_path):
    paths = [saved(chain([1], dense([[slope]])), tmp_path / f"{slope}.onnx") for slope in (1, 2)]
    both = network("f", [1], [1], "float32") + network("g", [1], [1], "float32")
    spec, results = tmp_path / "spec.vnnlib", tmp_path / "out"
    spec.write_text(query(both, "(== Xf[0] 0.5)", "(== Xf[0] Xg[0])", "(< Yf[0] Yg[0])"))
    given = ["v1", "pairs", str(list(zip("fg", map(str, paths), strict=True))), spec]
    path = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    subprocess.run([SCRIPTS / "prepare_instance.sh", *given], env=path, check=True)
    subprocess.run([SCRIPTS / "run_instance.sh", *given, results, "60.0"], env=path, check=True)

    values = zip(("Xf", "Yf", "Xg", "Yg"), (0.5, 0.5, 0.5, 1.0), strict=True)
    assert results.read_text() == "sat\n" + "".join(f"{n} float32 [1]\n{v}\n" for n, v in values)
