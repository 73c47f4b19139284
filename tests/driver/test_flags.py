"""What each flag does, and the files that a run writes."""

import json
from pathlib import Path

import numpy as np
import pytest

from eran_driver.cli import main
from eran_driver.cli.flags import WITHOUT_EFFECT, parser
from eran_driver.samples.lookup import dataset_samples
from tests.driver.support import (
    MAIN_JOB,
    ROOT,
    chain,
    dense,
    reference_network,
    run_on_runtime,
    saved,
    vnnlib_file,
    written,
)

PAIR = chain([2], dense(np.eye(2)))
SMALL = ("--netname", "mnist_relu.tf", "--dataset", "mnist")
BROKEN = (*SMALL, "--epsilon", "0.07", "--num_tests", 1)
PIXELS = ("--data_scale", "pixels")
EVERY_OTHER_FLAG = (
    "--timeout_lp 1 --timeout_milp 1.5 --timeout_final_lp 9 --timeout_final_milp 9 "
    "--timeout_complete 60 --refine_neurons --use_milp False --n_milp_refine 2 --partial_milp 2 "
    "--max_milp_neurons 100 --k 4 --s -2 --sparse_n 50 --approx_k Y --numproc 64 --debug TRUE "
    "--geometric_config c --data_dir d --num_params 1 --t-norm 2 --delta 0.5 --gamma inf "
    "--complete no --use_default_heuristic t --normalized_region 1"
)


def ends(eran, row, *flags, network=PAIR):
    flags = flags if "." in row else (*PIXELS, *flags)
    (record,) = eran("--netname", saved(network), "--data", written("a.csv", row), *flags).records
    return np.round([record["lower"], record["upper"]], 4).tolist()


@pytest.mark.parametrize(
    "row, flags, wanted",
    [
        ("0,255,51", "", [[0.9, 0.1], [1, 0.3]]),
        ("0,1,0.2", "", [[0.9, 0.1], [1, 0.3]]),
        ("0,1.5,0.2", "", [[1.4, 0.1], [1.6, 0.3]]),
        ("0,255,51", "--data_scale raw", [[254.9, 50.9], [255.1, 51.1]]),
        ("0,255,51", "--mean 0.5 --std 0.5 0.25", [[0.8, -1.6], [1, -0.8]]),
        ("0,255,51", "--mean 0.5 --std 0.5 --normalized_region false", [[0.9, -0.7], [1.1, -0.5]]),
        ("0,255,51", "--quant_step 0.07", [[13, 1], [14, 4]]),
        ("0,255,51", "--quant_step 0.3 --mean 0.5 --std 0.5", [[3, -3], [3, -1]]),
    ],
)
def test_the_region_around_a_sample(eran, row, flags, wanted):
    assert np.allclose(ends(eran, row, "--epsilon", 0.1, *flags.split()), wanted, atol=1e-3, rtol=0)


def test_a_graphs_own_normalisation_applies_once(eran):
    network = chain([2], ("Sub", [0.5]), ("Div", [0.25]), dense(np.eye(2)))
    assert ends(eran, "0,255,0", "--dataset", "fashion", network=network) == [[2, -2]] * 2
    assert ends(eran, "0,255,0", "--mean", 7, network=network) == [[2, -2]] * 2
    unclipped = ("--normalized_region", "false", "--epsilon", 1)
    assert ends(eran, "0,255,0", *unclipped, network=network) == [[1, -3], [3, -1]]
    assert "--mean and --std are ignored" in eran(*MAIN_JOB, "--num_tests", 1, "--std", 2).err


def test_a_quantised_counterexample_is_whole(eran):
    flags = ("--data", written("a.csv", "0,150,100"), "--epsilon", 0.2, "--quant_step", 0.1)
    (record,) = eran("--netname", saved(PAIR), *flags, *PIXELS, "--attack").records
    assert record["counterexample"] == [4, 6]


def test_erans_data_folder_goes_first(eran, folder):
    written(folder.parent / "data" / "mnist_test_few.csv", "0,9,3\n0,3,9\n")
    ran = eran("--netname", saved(PAIR), "--dataset", "mnist", "--subset", "few")
    assert ran.verdicts == ["verified", "misclassified"] and "Only the first" not in ran.out
    assert [record["predicted"] for record in ran.records] == [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "0,200,20\r\n1,90,110\r\n",
        "\ufeff0,200,20\n1,90,110\n",
        "0;200;20\n1;90;110\n",
        "label,a,b\n0,200,20\n1,90,110\n",
        "\n0,200,20\n\n1,90,110",
    ],
)
@pytest.mark.parametrize("radii", ["0.1,0.01", "\ufeffradius\r\n0.1\r\n\r\n0.01", "0.1;0.01\n"])
def test_files_as_users_save_them(eran, text, radii):
    def bounds(data, radii):
        flags = (
            "--data",
            written("a.csv", data),
            *PIXELS,
            "--epsfile",
            written("radii.csv", radii),
        )
        return [(r["verdict"], r["lower"]) for r in eran("--netname", saved(PAIR), *flags).records]

    assert bounds(text, radii) == bounds("0,200,20\n1,90,110\n", "0.1,0.01\n")


def test_the_summary_says_how_values_were_taken_and_which_guarantee_holds(eran):
    flags = ("--netname", saved(PAIR), "--data")
    said = eran(*flags, written("a.csv", "0,1,0\n")).err
    assert "taken as they are" in said and "exact real arithmetic." in said
    said = eran(*flags, written("a.csv", "0,9,0\n"), *PIXELS, "--arithmetic", "float32").err
    assert "divided by 255" in said and "float32 runtime" in said


def test_accuracy_near_chance_draws_one_warning(eran):
    for count in (20, 100):
        said = eran(*SMALL, "--dataset", "fashion", "--num_tests", count).err
        assert said.count("near chance") == 1 and "--mean" in said
    assert "warning" not in eran(*SMALL).err


def test_flags_of_another_mode_draw_a_warning(eran):
    said = eran("--netname", "tiny5.tf", "--input_box", "tiny5_box.txt", "--epsilon", 1).err
    assert "ignored in this mode: --epsilon" in said


def test_every_flag_of_eran_parses_and_changes_no_verdict(eran):
    flags = (*SMALL, "--epsilon", "0.07", "--num_tests", 5)
    assert eran(*flags, *EVERY_OTHER_FLAG.split()).verdicts == eran(*flags).verdicts


def test_gpupoly_is_deeppoly_and_says_so(eran):
    ran = eran(*BROKEN, "--domain", "gpupoly")
    assert "CPU" in ran.err and ran.records[0]["lower"] == eran(*BROKEN).records[0]["lower"]


def test_the_flat_relu_line_is_another_relaxation(eran):
    flags = ("--netname", saved(chain([1], ("Relu",), dense([[1]]), ("Sub", "x"))), "--input_box")
    flags = (*flags, written("box.txt", "[-1, 2]"), "--use_default_heuristic")
    assert eran(*flags, "true").records[0]["lower"] == pytest.approx([0], abs=1e-4)
    assert eran(*flags, "false").records[0]["lower"] == pytest.approx([-2], abs=1e-4)


def test_the_log_has_both_streams(eran):
    ran = eran(*BROKEN, "--logdir", "logs/today", "--logname", "first")
    assert Path("logs/today/first.log").read_text() == ran.out + ran.err
    eran(*BROKEN, "--logdir", "dated")
    assert len(list(Path("dated").glob("2*.log"))) == 1


def test_counterexamples_replay_and_are_saved(eran):
    flags = ("--epsilon", "0.03", "--num_tests", 12, "--save_counterexamples", "found")
    ran = eran(*MAIN_JOB, *flags)
    broken = [record for record in ran.records if record["verdict"] == "unsafe"]
    assert len(broken) == len(list(Path("found").iterdir())) > 0
    for record in broken:
        index, point = record["index"], np.array(record["counterexample"])
        image = dataset_samples("mnist")[0].points()[index]
        assert np.abs(point - image).max() <= 0.03 and point.min() >= 0 and point.max() <= 1
        rival = run_on_runtime(reference_network("elu"), [point]).argmax()
        told = f"img {index} Verified unsafe against label  {rival} correct label  "
        assert rival != record["label"] and f"{told}{record['label']}" in ran.lines
        with np.load(f"found/{index}.npz") as kept:
            assert kept["version"] == 1 and np.array_equal(kept["counterexample"].ravel(), point)
            assert np.array_equal(kept["original"].ravel(), image)


@pytest.mark.parametrize("shape", [[2], [64], [3, 8, 8], [8, 8, 3]])
def test_counterexamples_are_drawn(eran, shape):
    image = pytest.importorskip("matplotlib.image")
    size = int(np.prod(shape))
    network = saved(chain(shape, ("Flatten",), dense(np.eye(2, size))))
    np.savez("a.npz", x=np.linspace(0.6, 0.4, size).reshape(1, *shape), y=[0])
    eran("--netname", network, "--data", "a.npz", "--epsilon", 0.2, "--draw_counterexamples", "out")
    assert image.imread("out/0.png").std() > 0.05


def test_the_results_file_of_a_specification_with_two_boxes(eran):
    def answer(limit, *flags):
        either = "(or (and (>= X_0 0) (<= X_0 1)) (and (>= X_0 2) (<= X_0 3)))"
        spec = vnnlib_file([0, 0], [3, 0], 2, either, f"(>= Y_0 {limit})")
        ran = eran("--netname", saved(PAIR), "--vnn_lib_spec", spec, "--results_file", "r", *flags)
        word, *assignment = Path("r").read_text().splitlines()
        assert ran.lines[-1] == f"VNN-LIB result: {word}" and len(ran.records) == 1
        return word, assignment

    assert answer(4) == ("unsat", [])
    assert answer(2.5) == ("unknown", [])
    assert answer(2.5, "--attack") == (
        "sat",
        ["((X_0 3.0)", " (X_1 0.0)", " (Y_0 3.0)", " (Y_1 0.0))"],
    )


def test_the_certified_radius_of_a_linear_network(eran):
    flags = ("--data", written("a.csv", "0,0.75,0.4321\n0,0.1,0.2\n"), "--certified_radius")
    ran = eran("--netname", saved(PAIR), *flags)
    assert ran.lines[-3:] == [
        "img 0 proved radius 0.158 broken radius 0.159",
        "img 1 not considered, incorrectly classified",
        "mean proved radius 0.158 over 1 correctly classified",
    ]
    assert np.abs(np.subtract(ran.records[0]["counterexample"], [0.75, 0.4321])).max() <= 0.159
    record = eran("--netname", saved(PAIR), *flags, "--epsilon", 0.1).records[0]
    assert (record["proved_radius"], record["broken_radius"]) == (0.1, None)


def test_each_certified_radius_can_be_run_again(eran):
    records = eran(*SMALL, "--num_tests", 4, "--certified_radius").records
    for key, verdict in (("proved_radius", "verified"), ("broken_radius", "unsafe")):
        radii = written("radii.csv", ",".join(str(record[key]) for record in records))
        ran = eran(*SMALL, "--num_tests", 4, "--epsfile", radii, "--attack")
        assert ran.verdicts == [verdict] * 4


def test_json_lines_keep_every_field_of_version_1(eran):
    stored = (ROOT / "tests" / "data" / "results_v1.jsonl").read_text().splitlines()
    data = written("a.csv", "0,200,20\n1,90,110\n1,200,20\n")
    ran = eran("--netname", saved(PAIR), "--data", data, *PIXELS, "--epsilon", 0.1, "--attack")
    for line, record in zip(stored, ran.records, strict=True):
        for name, value in (json.loads(line) | {"seconds": record["seconds"]}).items():
            assert record[name] == pytest.approx(value, abs=1e-4)


def test_help_and_the_docs_name_every_flag(capsys):
    with pytest.raises(SystemExit) as ended:
        main(["--help"])
    shown = capsys.readouterr().out
    assert ended.value.code == 0 and "examples:" in shown
    pages = {
        name: (ROOT / "docs" / f"{name}.md").read_text() for name in ("usage", "eran-differences")
    }
    for name in vars(parser().parse_args([])):
        flag = f"--{name}".replace("t_norm", "t-norm")
        unused = flag in (*WITHOUT_EFFECT, "--refine_neurons")
        assert flag in shown and flag in pages["eran-differences" if unused else "usage"]
