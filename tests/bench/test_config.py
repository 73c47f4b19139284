import pytest

from eran_driver.bench.cli import PLANNERS, main
from eran_driver.bench.config import one_of, read_config, text
from eran_driver.bench.tasks import Choices
from eran_driver.errors import InputError
from tests.bench.support import ELU, ROOT, write_config

GOOD = {"dataset": "mnist", "networks": [ELU], "radii": [0.01]}


def plan_of(path, locations=None):
    config = read_config(path, locations or {})
    config.get("title", text, "")
    return PLANNERS[config.get("kind", one_of(PLANNERS), "sweep")](config, Choices([], None, 1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version is 2, and this release reads 1"),
        ({"kind": "race"}, "kind takes one of sweep, instances, speed, not 'race'"),
        ({"domain": "deeppoly"}, "domain is not a key here; use .*domains"),
        ({"domains": ["deeppoly", "milp"]}, "domains takes one of deeppoly"),
        ({"radii": None, "radi": 1}, "radii is missing; is radi meant"),
        ({"radii": [-0.1]}, "radii takes a finite number, 0 or more"),
        ({"radii": [True]}, "radii takes a finite number"),
        ({"radii": []}, "radii takes at least one value"),
        ({"radii": None, "raw": "radii = [nan]"}, "radii takes a finite number"),
        ({"radii": None, "raw": "radii = {from = 0, to = 1, step = 1e-99}"}, "limit of 1000"),
        ({"radii": None, "raw": "radii = {from = 2, to = 1, step = 1}"}, "radii.to is below"),
        ({"networks": [ELU, ELU]}, "two entries are named mnist_5x100_elu"),
        ({"networks": ["absent.onnx"]}, "absent.onnx: cannot be read"),
        ({"networks": ["$nets/a.onnx"]}, "add --location nets=PATH"),
        (
            {"networks": None, "raw": "networks = [{path = 'a', sd = 1}]"},
            r"networks\[1\].sd is not",
        ),
        ({"dataset": None}, "data is missing"),
        ({"from_test": 100}, "past its end"),
        ({"raw": "radii =\n"}, "is not TOML .*line 5"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tmp_path, changes, message):
    keys = {key: value for key, value in (GOOD | changes).items() if value is not None}
    with pytest.raises(InputError, match=message):
        main([str(write_config(tmp_path, **keys)), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "relu"], "has no such name; use mnist_5x100_elu"),
        (["--baseline", "bench.toml"], "cannot be read as results"),
        (["--location", "nets"], "expected NAME=PATH"),
        (["--out", "bench.toml"], "bench.toml: cannot be used"),
        (["--timeout", "1e9"], "past the limit"),
    ],
)
def test_bad_flags(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        main([str(write_config(tmp_path, **GOOD)), "--out", "out", *flags])


def test_a_run_will_not_overwrite_its_baseline(sweep):
    with pytest.raises(InputError, match="would overwrite it"):
        main([str(sweep.config), f"--out={sweep.out}", f"--baseline={sweep.out / 'results.json'}"])


def test_every_setting_is_part_of_a_task_s_key(tmp_path):
    def key(**changes):
        tasks = plan_of(write_config(tmp_path, **GOOD | {"ceiling": False} | changes)).tasks
        return tasks[0].key({})

    changes = {"radii": 0.02, "domains": "deepzono", "relaxations": "min_slope", "complete": True}
    changes |= {"from_test": 1, "num_tests": 5, "mean": 1, "std": 2, "dataset": "fashion"}
    changes |= {"timeout": 1, "seed": 1, "arithmetic": "float32", "data_scale": "raw"}

    assert len({key(), *(key(**{name: v}) for name, v in changes.items())}) == len(changes) + 1
    assert key(title="another") == key()


def test_the_study_has_twenty_decimal_radii_and_both_relaxations(tmp_path):
    for name in ("elu", "elu_defended", "relu", "relu_defended", "sigmoid", "tanh", "gelu"):
        (tmp_path / f"{name}.onnx").symlink_to(ELU)

    tasks = plan_of(ROOT / "configs/study.toml", {"nets": tmp_path}).tasks

    labels = [case.labels for task in tasks for case in task.cases]
    assert sorted({label["radius"] for label in labels}) == [n / 200 for n in range(1, 21)]
    assert len(labels) == 20 * (7 + 2 + 7)


def test_a_config_of_version_1_still_opens():
    tasks = plan_of(ROOT / "tests/bench/data/version1.toml").tasks

    assert [task.job for task in tasks] == ["ceiling"] + ["sweep"] * 4
    assert tasks[-1].settings["elu_relaxation"] == "min_slope"
