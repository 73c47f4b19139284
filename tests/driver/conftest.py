import json
import shutil
from dataclasses import dataclass

import pytest

from eran_driver.cli import main
from tests.driver.support import SAMPLES


@dataclass
class Ran:
    status: int
    out: str
    err: str
    records: list

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def verdicts(self):
        return [record["verdict"] for record in self.records]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory: like ERAN's tf_verify, with ../data free for the test to fill."""
    (tmp_path / "work").mkdir()
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def eran(folder, capsys):
    """Runs the command in this process. A bare name from tests/data/samples is found there."""

    def run(*flags, status=0):
        results = folder / "results.jsonl"
        results.unlink(missing_ok=True)
        words = [str(flag) for flag in flags]
        words = [str(SAMPLES / word) if (SAMPLES / word).is_file() else word for word in words]
        code = main(words if words[:1] == ["verify"] else ["--json", str(results), *words])
        lines = results.read_text().splitlines() if results.exists() else []
        ran = Ran(code, *capsys.readouterr(), [json.loads(line) for line in lines])
        assert ran.status == status, ran.err
        return ran

    return run


@pytest.fixture
def refused(eran):
    """Runs a command that must end in one message and status 2, and returns the message."""

    def run(*flags):
        ran = eran(*flags, status=2)
        assert ran.out == "" and ran.records == []
        assert ran.err.startswith("eran: error: ") and ran.err.count("eran: ") == 1
        return ran.err

    return run


@pytest.fixture
def cifar(shared, folder):
    """Puts ERAN's CIFAR-10 rows where ERAN looks for them."""
    shutil.copy(shared / "data" / "cifar10_test.csv", folder.parent / "data")
