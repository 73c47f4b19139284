"""The checker shares no code with the engine or the loaders."""

import ast
import subprocess
import sys

from tests.certificates.support import dense
from tests.driver.support import ROOT, saved, vnnlib_file

ALLOWED = {"eran_check", "gmpy2", "numpy", *sys.stdlib_module_names}
BY_NAME = {"onnx", "onnx.numpy_helper"}
ALONE = """
import sys
sys.modules.update(dict.fromkeys(["elina_ext", "eran_driver", "onnxruntime", "cffi", "scipy"]))
from eran_check.__main__ import main
print([main([network, "spec.vnnlib", "proofs/0.cert"]) for network in sys.argv[1:]])
"""


def test_its_source_imports_only_arithmetic_and_onnx():
    named = set()
    for path in (ROOT / "eran_check").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                named.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                named.add("." * node.level + (node.module or ""))
            elif isinstance(node, ast.Call):
                called = ast.unparse(node.func).rpartition(".")[2]
                assert called not in ("eval", "exec", "__import__")
                if called in ("import_module", "find_spec"):
                    assert ast.literal_eval(node.args[0]) in BY_NAME
    assert "gmpy2" in named
    assert {name.partition(".")[0] for name in named} <= ALLOWED - {"pickle", "ctypes", "marshal"}


def test_it_runs_where_the_verifier_cannot_be_imported(eran):
    saved(dense("elu", (2, 6, 1)))
    saved(dense("elu", (3, 6, 1)), "wider.onnx")
    spec = vnnlib_file([0, 0], [1, 1], 1, "(>= Y_0 9)")
    eran("--netname", "net.onnx", "--vnn_lib_spec", spec, "--certificate", "proofs")
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = [{str(ROOT)!r}]{ALONE}"]
    ran = subprocess.run([*command, "net.onnx", "wider.onnx"], capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["proved", "[0, 2]"], ran.stderr
