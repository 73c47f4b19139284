"""The tree that `eran elina-tree` writes, and C clients of it."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from eran_driver import elina_tree
from eran_driver.errors import InputError

ROOT = Path(__file__).resolve().parents[2]
CLIENT = Path(__file__).with_name("client.c")
FOLDERS = {"elinaux": "elina_auxiliary", "fppoly": "fppoly", "zonoml": "zonoml", "fconv": "fconv"}
COMPILER = [*shlex.split(os.environ.get("CC", "cc")), "-frounding-math", "-ffp-contract=off"]


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(("library", "folder"), FOLDERS.items())
def test_symbols_match_the_docs_and_the_header(tree, elina, library, folder):
    listing = output_of("nm", "-D", "--defined-only", tree / folder / f"lib{library}.so")
    names = {line.split()[-1] for line in listing.splitlines()}
    exported = {name for name in names if not name.startswith(("elc_", "_"))}

    docs = (ROOT / "docs" / "elina.md").read_text(encoding="utf-8")
    table = docs.split(f"### lib{library}.so\n")[1].split("\n#")[0]
    cells = [line.split("|")[2] for line in table.splitlines() if line.startswith("|")]
    assert exported == set(re.findall(r"`(\w+)`", " ".join(cells)))

    header = tree / folder / ("elina_aux.h" if library == "elinaux" else f"{library}.h")
    code = re.sub(r"/\*.*?\*/", "", header.read_text(encoding="utf-8"), flags=re.S)
    assert exported == set(re.findall(r"(\w+)\(", code))

    for_c_only = re.compile(r".*(error|spoil|Mat[DI]|for_linexpr$)")
    assert all(hasattr(elina, name) or for_c_only.match(name) for name in exported)


def test_a_c_client_links_with_no_library_path(tree, tmp_path):
    flags = [f"-{kind}{tree / folder}" for folder in FOLDERS.values() for kind in "IL"]
    flags += [f"-Wl,-rpath,{tree / folder}" for folder in FOLDERS.values()]
    flags += [f"-l{library}" for library in (*reversed(FOLDERS), "m")]
    output_of(*COMPILER, "-Wall", "-Wextra", "-Werror", CLIENT, "-o", tmp_path / "client", *flags)
    assert output_of(tmp_path / "client", "200", env={}) == "200 analyses\n"


def test_ten_thousand_analyses_are_clean_under_sanitizers(tree, tmp_path):
    source = ROOT / "elina_ext"
    includes = [source / "include", source / "src", source / "compat" / "src"]
    includes += [tree / folder for folder in FOLDERS.values()]
    files = [CLIENT, *(source / "src").rglob("*.c"), *(source / "compat" / "src").rglob("*.c")]
    output_of(
        *COMPILER,
        *("-fsanitize=address", "-pthread", "-o", tmp_path / "client"),
        "-Wl,--allow-multiple-definition",  # two of the libraries define is_greater
        *(f"-I{folder}" for folder in includes),
        *files,
        "-lm",
    )
    options = {"ASAN_OPTIONS": "detect_leaks=1"}
    assert output_of(tmp_path / "client", "10000", env=options) == "10000 analyses\n"


def test_modules_load_beside_a_foreign_libelinaux(tree, tmp_path):
    (tmp_path / "libelinaux.so").write_bytes(b"not ours")
    modules = [path.stem for path in (tree / "python_interface").glob("*.py")]
    program = (
        f"import ctypes; ctypes.CDLL({str(tree / 'fppoly' / 'libfppoly.so')!r})\n"
        + "".join(f"from {module} import *\n" for module in modules)
        + "import sys\n"
        + "print(c_size_t(3).value, pointer(ElinaDim(4))[0], 'elina_ext' in sys.modules)"
    )
    environment = {"PYTHONPATH": str(tree / "python_interface"), "LD_LIBRARY_PATH": str(tmp_path)}
    if inherited := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] += f":{inherited}"
    assert output_of(sys.executable, "-c", program, env=environment) == "3 4 False\n"


@pytest.mark.usefixtures("tree")
def test_the_command_replaces_its_own_tree_and_no_other(tmp_path):
    for _ in range(2):
        assert elina_tree.main([str(tmp_path / "new" / "ELINA")]) == 0
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        elina_tree.main([str(tmp_path)])
    with pytest.raises(InputError, match=r"notes\.txt"):
        elina_tree.main([str(tmp_path / "notes.txt")])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "notes.txt"]
