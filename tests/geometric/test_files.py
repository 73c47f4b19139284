"""DeepG's configs and stored regions, and input that is refused."""

from pathlib import Path

import numpy as np
import pytest

from elina_ext import images
from eran_driver.geometric.stored import Folder
from eran_driver.samples.lookup import dataset_samples
from tests.driver.support import ELU, chain, dense, saved, written

DIGITS = ("--netname", ELU, "--dataset", "mnist", "--numproc", 1)
CLOSING = [
    "Attacks found: {0:.2f} percent, {1}/1",
    "[Box]  Provably robust: {2:.2f} percent, {3}/1",
    "[Poly] Provably robust: {4:.2f} percent, {5}/1",
]


def closes(ran, *outcomes):
    numbers = [number for one in outcomes for number in (100 * one, int(one))]
    broken, box, planes = map(bool, outcomes)
    line = f"Verified[box]: {box}, Verified[poly]: {planes}, CEX found: {broken}"
    return ran.lines[-8:-4] == [line, *(text.format(*numbers) for text in CLOSING)]


@pytest.fixture
def examples(shared):
    return shared / "contracts" / "deepg"


def seven(steps, ranges):
    pixels = dataset_samples("mnist", count=1)[0].points()[0]
    return images.transformed(images.Frame((28, 28, 1)), (pixels, pixels), steps, ranges)


def test_the_images_are_those_of_deepgs_attacks(examples):
    attacks = list(Folder(examples / "example1", np.arange(784), 1).attacks(0, 1))
    radians, theirs = map(np.array, zip(*attacks, strict=True))

    ours = seven(["Rotation"], ([-1], [1])).place(np.degrees(radians))

    # DeepG's source is in float32.
    assert len(attacks) == 20 and np.abs(ours - theirs).max() < 1e-7


@pytest.mark.parametrize(
    "name, steps, units",
    [
        ("example1", ["Rotation"], [180 / np.pi]),
        ("example2", ["Scale", "Rotation", "Brightness"], [1, 180 / np.pi, 1, 1]),
    ],
)
def test_our_planes_are_no_wider_than_deepgs_and_our_images_in_its(examples, name, steps, units):
    widths = []
    for chunk in Folder(examples / name, np.arange(784), 0).chunks(0):
        region, middle = seven(steps, chunk.ranges * units), chunk.ranges.mean(axis=0)
        ours = [images.input_planes(region, above=side) for side in (False, True)]
        heights = [slopes @ (middle * units) + constants for slopes, constants in ours]
        widths.append(np.diff([heights, chunk.constants + chunk.slopes @ middle], axis=1).mean(-1))
        assert all(chunk.holds(end, region.place([end * units])[0], 1e-6) for end in chunk.ranges)

    assert np.mean(widths, axis=0)[0] <= np.mean(widths, axis=0)[1]


@pytest.mark.parametrize("name, count, proved", [("example1", 1, True), ("example2", 4, False)])
def test_deepgs_examples_run(eran, examples, name, count, proved):
    stored = eran(*DIGITS, "-g", "--data_dir", examples / name, "--num_params", count, "--attack")
    made = eran(*DIGITS, "-g", "--geometric_config", examples / name / "config.txt")

    assert closes(stored, False, proved, proved) and closes(made, False, proved, proved)
    assert "Test 0:" in made.lines and "with no effect: inside_splits, method" in made.err
    assert proved or 0 < float(stored.lines[-2].split()[-2]) <= float(made.lines[-2].split()[-2])


def test_chunks_noise_and_attacks_of_a_config(eran):
    def run(text, *flags):
        config = written("c.txt", f"\ufeffdataset mnist\r\nnum_tests\t1\r\n\r\n{text}\r\n")
        return eran("--netname", ELU, "-g", "--geometric_config", config, *flags)

    turn = "spatial_transform Rotation(-5,5)\n"
    assert closes(run(turn), False, False, False)
    assert closes(run(turn + "chunks 2"), False, False, True)
    assert closes(run(turn + "chunks 20"), False, True, True)
    assert closes(run(turn, "--complete", "true"), False, False, True)
    assert closes(run(turn + "chunks 2\nnoise 0.05"), False, False, False)
    broken = run("spatial_transform Rotation(0,180)\nnum_attacks 9", "--attack")
    assert closes(broken, True, False, False) and broken.records[0]["label"] == 7
    assert "write Translation1d(-2,4)" in run("spatial_transform Translation1d(-1,2)").err
    assert "write Shear(-1,0);Scale(0.5,1)" in run("spatial_transform Scale(1,2);Shear(0,1)").err


def test_mnist_is_centred_in_geometric_mode_alone(eran):
    config = written("c.txt", "spatial_transform Rotation(0,0)")
    flags = ("--netname", "mnist_relu.tf", "--dataset", "mnist", "--num_tests", 1)

    assert "mean 0.5 and std 1" in eran(*flags, "-g", "--geometric_config", config).err
    assert "not normalised" in eran(*flags, "-g", "--geometric_config", config, "--mean", 0).err
    assert "not normalised" in eran(*flags, "--transform", "Rotation(0,0)").err


# Two pixels near t and t - 0.3, for t in two chunks; the second pixel's upper plane is to come.
CHUNK = "{0} {1}\n0,1,0,1\n-0.01 1 | 0.01 1\n-0.31 1 | {2} 1\nSPEC_FINISHED\n"


def stored(text, attacks=None):
    Path("d").mkdir(exist_ok=True)
    written("d/0.csv", text)
    if attacks is not None:
        written("d/attack_0.csv", attacks)
    data = written("a.csv", "0,0.5,0.2\n0,0.5,0.2\n")
    return "--netname", saved(chain([2], dense(np.eye(2)))), "--data", data, "-g", "--data_dir", "d"


def test_every_stored_chunk_counts_and_only_real_images_break(eran):
    first, wide = CHUNK.format(0.4, 0.5, -0.29), CHUNK.format(0.5, 0.6, 0.1)
    assert closes(eran(*stored(first + CHUNK.format(0.5, 0.6, -0.29))), False, True, True)
    assert closes(eran(*stored(CHUNK.format(0.4, 0.9, -0.29))), False, False, True)

    open_ = eran(
        *stored(first + wide, "0.45\n0.45,0.45,0.5,0.5\n"),
        "--complete",
        "true",
        "--timeout_complete",
        0.2,
    )
    assert closes(open_, False, False, False) and "verified: 50.00 percent" in open_.lines[-2]
    broken = eran(*stored(first + wide, "0.55\n0.55,0.55,0.6,0.6\n"), "--attack")
    assert closes(broken, True, False, False)
    assert broken.records[0]["counterexample_parameters"] == [0.55]


GOOD = CHUNK.format(0.4, 0.5, -0.29)


@pytest.mark.parametrize(
    "text, flags, message",
    [
        ("", (), "does not start with the ranges"),
        (GOOD, ("--num_params", 2), "has 1 parameters, but --num_params is 2"),
        (GOOD, ("--num_tests", 2), "has no 1.csv"),
        (GOOD + GOOD[:-14], (), "ends where SPEC_FINISHED should follow"),
        (GOOD.replace("0,1,0,1", "0,1"), (), "line 2: has 2 numbers"),
        (GOOD.replace("0.4 0.5", "0.5 0.4"), (), "line 1: an interval is empty"),
        (GOOD.replace("-0.01", "nan"), (), "line 3: 'nan' is not a number"),
        (GOOD.replace("-0.01", "1e999"), (), "is not finite"),
        (GOOD.replace("-0.01", "5"), (), "no input meets these bounds"),
        (GOOD.replace("|", ""), (), "line 3: expected a pixel's two planes"),
    ],
)
def test_a_faulty_stored_region_is_refused(refused, text, flags, message):
    assert message in refused(*stored(text), *flags)


@pytest.mark.parametrize(
    "text, message",
    [
        ("chunks 2", "has no spatial_transform"),
        ("chunk 2", "line 1: 'chunk' is none of the keys"),
        ("noise 0\nnoise 0", "line 2: noise is given twice"),
        ("spatial_transform Shear(0,1)\nnoise -1", "line 2: noise must be 0 or more"),
        ("spatial_transform Shear(0,1)\nchunks 0", "chunks takes a whole number"),
        ("spatial_transform Translation(0,1,0,1)\nchunks 999", "over 100,000 chunks"),
        ("spatial_transform Shear(0,1)\ndataset cifar10", "but the config's is cifar10"),
        ("spatial_transform Shear(0,1)\nset train", "mnist_train.csv does not exist"),
    ],
)
def test_a_faulty_config_is_refused(refused, text, message):
    assert message in refused(*DIGITS, "-g", "--geometric_config", written("c.txt", text))


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--transform Rotation", "is no transformation; write one like"),
        ("--transform Rotation(1,2)Scale(1,2)", "is no transformation"),
        ("--transform=", "'' is no transformation"),
        ("--transform Turn(1,2)", "'Turn' is none of Rotation, Scale"),
        ("--transform Translation(1,2)", "needs 4 numbers: Translation(xlo,xhi,ylo,yhi)"),
        ("--transform Rotation(1,inf)", "'inf' is not a number"),
        ("--transform Rotation(2,1)", "has an empty range"),
        ("--transform Scale(1,1e7)", "past the limit"),
        ("--transform " + "Shear(0,1);" * 13, "12 parameters"),
        ("--transform Shear(0,1) --spatial", "--transform and --spatial each give the region"),
        ("--transform Shear(0,1) --input_box b", "and --input_box each give the region"),
        ("--transform Shear(0,1) --lp_norm 2", "do not apply to transformed"),
        ("--spatial --quant_step 1", "do not apply to transformed"),
        ("--spatial --delta 9", "from 0 to 8 pixels"),
        ("--spatial --gamma -1", "0 or more"),
        ("--spatial --t-norm 3", "invalid choice"),
    ],
)
def test_a_faulty_flag_is_refused(refused, flags, message):
    assert message in refused(*DIGITS, *flags.split())


@pytest.mark.parametrize(
    "size, header, value", [(30, False, 0.5), (64, True, 0.5), (64, False, -2.5), (192, False, 0.5)]
)
def test_data_that_is_no_image_is_refused(refused, size, header, value):
    names = ",".join(["label", *(f"income_{at}_x" for at in range(size))]) + "\n"
    data = written("a.csv", names * header + "0" + f",{value}" * size)
    network = saved(chain([size], dense(np.ones((2, size)))))

    for flags in (["--spatial"], ["--transform", "Shear(0,1)"]):
        assert "not known to be images" in refused("--netname", network, "--data", data, *flags)
