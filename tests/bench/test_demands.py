"""Gates on counts, radii as fractions, regions after normalising, and the files of failed runs."""

import shutil
from fractions import Fraction
from pathlib import Path

import pytest

from eran_driver.bench import gate
from eran_driver.bench.cli import main
from eran_driver.bench.tasks import Demand
from eran_driver.errors import InputError
from tests.bench.support import bench, verdicts, write_config
from tests.bench.test_config import GOOD, plan_of
from tests.bench.test_gate import record, results
from tests.driver.support import vnnlib_file
from tests.plumbing.support import contents, full_disk

FEW, LOSS = "too few proofs", "allowed loss"


@pytest.mark.parametrize(
    ("before", "now", "asked", "kinds"),
    [
        (None, "VV??", {"min_verified": 2}, []),
        (None, "VV?M", {"min_verified": 3}, [FEW]),
        (None, "VV?M", {"min_verified": Fraction("0.5")}, []),
        (None, "VV?M", {"min_verified": Fraction("0.51")}, [FEW]),
        ("VV??", "??VV", {"min_verified": 2}, ["lost proof", "new proof"]),
        ("VV??", "??VV", {"max_drop": 0}, [LOSS, "new proof"]),
        ("VVV?", "VUM?", {"max_drop": 2}, [LOSS]),
        ("VVV?", "VUM?", {"max_drop": 1}, [FEW, LOSS]),
        ("VVV?", "VUM?", {"max_drop": Fraction("0.5")}, [LOSS]),
        ("VVV?", "VUM?", {"max_drop": Fraction("0.49")}, [FEW, LOSS]),
        ("VV", "??VV", {"max_drop": 1}, [FEW, LOSS, "new proof"]),
    ],
)
def test_a_retrained_network_is_held_to_its_counts(before, now, asked, kinds):
    baseline, retrained = before and results(record(before)), record(now, question="retrained")
    found = gate.judge(results(retrained), baseline, demands=[Demand(retrained.labels, **asked)])
    assert [one.kind for one in found] == kinds
    assert any(one.fails for one in found) == bool({FEW, "lost proof"} & set(kinds))


def test_max_drop_excuses_no_contradiction_and_no_other_case():
    now, before = (
        results(record("U"), record("?", "b", question="b")),
        results(record("V"), record("V", "b", question="b")),
    )
    found = gate.judge(now, before, demands=[Demand({"network": "net"}, max_drop=5)])
    assert [one.kind for one in found] == ["contradiction", "lost proof"]


@pytest.fixture
def small(tmp_path, no_plots):
    """The margins of the two samples are 0.5 and 0.1."""
    (tmp_path / "net.tf").write_text("Affine\n[[1, 0], [0, 1]]\n[0, 0]\n")
    (tmp_path / "a.csv").write_text("a,b,label\n0.75,0.25,left\n0.45,0.55,right\n")
    return {"networks": "net.tf", "data": "a.csv"}


def test_fractions_and_counts_by_radius(tmp_path, small):
    raw = 'min_verified = { "2/255" = 1.0, "0.1" = 2 }'
    config = write_config(tmp_path, **small, radii=["2/255", "1/10"], raw=raw)
    status, found = bench(config, tmp_path / "out", "--junit", tmp_path / "junit.xml")
    assert status == 1 and list(verdicts(found).values()) == ["??", "?U", "VV", "V?"]
    summary = (tmp_path / "out/summary.md").read_text()
    assert summary.count(FEW) == 1 and "| 2/255 | 2 | 2 |" in summary
    assert "tight 0.1 | 1 of 2 verified" in summary and FEW in (tmp_path / "junit.xml").read_text()


def test_a_fraction_reaches_the_task_exactly(tmp_path):
    raw = 'radii = { from = "1/255", to = "3/255", step = "1/255" }'
    config = write_config(tmp_path, dataset="mnist", networks=GOOD["networks"], raw=raw)
    assert plan_of(config).tasks[0].settings["radii"] == ["1/255", "2/255", "1/85"]


def test_a_radius_after_normalising_is_another_question(tmp_path, small):
    entries = (
        "networks = [{path = 'net.tf'}, {path = 'net.tf', name = 'n', normalized_region = false}]"
    )
    config = write_config(tmp_path, data=small["data"], radii=0.1, std=3, raw=entries)
    status, found = bench(config, tmp_path / "out")
    assert status == 0 and list(verdicts(found).values()) == ["?U", "UU", "V?", "??"]


def test_a_benchmark_s_instances_count_together(tmp_path, small):
    for name, limit in (("holds", 2), ("fails", 0.5)):
        vnnlib_file([0, 0], [1, 1], 2, f"(>= Y_0 {limit})", path=tmp_path / name)
    (tmp_path / "t.csv").write_text("net.tf,holds,60\nnet.tf,fails,60\n")
    for least, wanted in ((0.5, 0), (2, 1)):
        config = write_config(tmp_path, kind="instances", benchmarks="t.csv", min_verified=least)
        assert bench(config, tmp_path / "out")[0] == wanted


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("min_verified = 90.0", "takes a count such as 90, or a share"),
        ("max_drop = -1", "max_drop takes a count"),
        ("max_drop = { '0.02' = 1 }", "0.02 is none of the radii"),
        ("min_verified = { 0.01 = 1 }", "in quotes"),
        ("normalized_region = 'no'", "true or false"),
    ],
)
def test_a_bad_demand_is_refused(tmp_path, raw, message):
    with pytest.raises(InputError, match=message):
        plan_of(write_config(tmp_path, **GOOD, raw=raw))


@pytest.mark.parametrize("fault", [["--only", "absent"], ["--no_such_flag"]])
def test_a_refused_run_leaves_no_earlier_result(tmp_path, small, fault):
    config, out = write_config(tmp_path, **small, radii=0.1, ceiling=False), tmp_path / "out"
    flags = [str(config), "--out", str(out), "--junit", str(out / "junit.xml")]
    assert main(flags) == 0
    (out / "proved-2.png").write_bytes(b"a second page")
    earlier = contents(out)
    with pytest.raises(InputError):
        main([*flags, *fault])
    journal = {out / "journal.jsonl": earlier.pop(out / "journal.jsonl")}
    assert contents(out) == journal | {Path(f"{p}.previous"): data for p, data in earlier.items()}
    assert main(flags) == 0 and not list(out.glob("*.previous"))


@pytest.mark.parametrize(("room", "name"), [(600, "results.json"), (15_000, "proved.png")])
def test_a_write_that_fails_halfway_leaves_the_earlier_file(sweep, tmp_path, room, name):
    out = shutil.copytree(sweep.out, tmp_path / "out")
    with pytest.raises(InputError, match=f"{name}: cannot be written"), full_disk(room):
        main([str(sweep.config), "--out", str(out)])
    assert not (out / name).exists() and not list(out.glob(".part*"))
    assert (out / f"{name}.previous").read_bytes() == (sweep.out / name).read_bytes()
