"""Every flag of the `eran` command: ERAN's and ours."""

import argparse
import math
import textwrap
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from eran_driver import __version__
from eran_driver.plumbing.arguments import Parser

DOMAINS = (
    "deeppoly",
    "deepzono",
    "refinepoly",
    "refinezono",
    "gpupoly",
    "refinegpupoly",
    "interval",
    "crown_ibp",
    "auto",
)
DATASETS = ("mnist", "cifar10", "fashion", "acasxu")

DESCRIPTION = """\
Proves that no input in a region can change a neural network's answer, or finds
one that does. Booleans take a value: true or false, yes or no, 1 or 0."""

EXAMPLES = """\
examples:
  The packaged network and images, from any directory:
    eran --netname mnist_5x100_elu.onnx --epsilon 0.015 --domain deeppoly --dataset mnist
  Your own samples, with counterexamples and results for a program to read:
    eran --netname net.onnx --data test.npz --epsilon 0.01 --attack --json out.jsonl
  The largest radius proved and the smallest broken:
    eran --netname net.onnx --dataset mnist --num_tests 10 --certified_radius
  One VNN-COMP instance:
    eran --netname net.onnx --vnn_lib_spec prop.vnnlib --complete true \\
         --timeout_complete 60 --results_file out.txt

other commands (each has its own --help):
  eran verify FILE ...  decide a query by the interface of VNN-LIB 2.0
  eran supports ...     answer that standard's capability queries
  eran bench CONFIG     sweep networks and radii, or gate CI on a baseline
  eran check DIR ...    confirm certificates in exact arithmetic
  eran train CONFIG     train the networks of the ELU study
  eran bootstrap ...    prediction intervals from convexified CNNs
  eran elina-tree ...   lay out the engine as a stand-in for ELINA

exit status: 0 for any verdict, 2 for bad input, 130 after Ctrl-C"""


def boolean(text: str) -> bool:
    if text.lower() in ("yes", "true", "t", "y", "1"):
        return True
    if text.lower() in ("no", "false", "f", "n", "0"):
        return False
    raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")


def _decimal(text: str) -> Fraction:
    """The decimal or the fraction as written, and not the float nearest to it."""
    from eran_driver.specs.numbers import quotient

    return quotient(text)


def _checked(
    kind: Callable[[str], Any], wanted: str, accepts: Callable[[Any], bool]
) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            if accepts(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text.strip()!r}")

    return read


finite = _checked(_decimal, "a finite number", lambda _: True)
radius = _checked(_decimal, "a finite number, 0 or more", lambda value: value >= 0)
positive = _checked(_decimal, "a finite number above 0", lambda value: value > 0)
seconds = _checked(float, "seconds, 0 or more", lambda value: value >= 0)
count = _checked(int, "a whole number, 0 or more", lambda value: value >= 0)
threads = _checked(int, "a whole number, 1 or more", lambda value: value >= 1)


def radius_or_inf(text: str) -> Fraction | float:
    return math.inf if text.strip().lower() in ("inf", "infinity") else Fraction(radius(text))


WITHOUT_EFFECT: dict[str, tuple[Callable[[str], Any], Any]] = {
    "--timeout_lp": (float, 1),
    "--timeout_milp": (float, 1),
    "--use_milp": (boolean, True),
    "--n_milp_refine": (int, 1),
    "--partial_milp": (int, 0),
    "--max_milp_neurons": (int, 30),
    "--k": (int, 3),
    "--s": (int, -2),
    "--sparse_n": (int, 70),
    "--approx_k": (boolean, True),
}


RELEASES = (
    """help version netname mean std dataset data subset from_test num_tests epsilon epsfile target
    normalized_region data_scale quant_step certified_radius vnn_lib_spec input_box
    output_constraints zonotope specnumber domain attack complete timeout_complete
    timeout_final_milp timeout_final_lp arithmetic elu_relaxation use_default_heuristic numproc seed
    json results_file save_counterexamples draw_counterexamples logdir logname debug geometric
    refine_neurons spatial timeout_lp timeout_milp use_milp n_milp_refine partial_milp
    max_milp_neurons k s sparse_n approx_k geometric_config data_dir num_params t-norm delta
    gamma""",
)
"""The flags that each release added. Never edit one: see `Parser`."""


def parser() -> Parser:
    made = Parser(
        releases=RELEASES,
        prog="eran",
        usage="eran --netname FILE (--dataset NAME | --data FILE | a specification) [flags]",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    made.add_argument("--version", action="version", version=f"eran {__version__}")
    made.add_argument("--name", action="version", version="ERAN", help="show the solver's name")
    for add_group in (_network, _samples, _images, _specifications, _analysis, _output, _accepted):
        add_group(made)
    return made


def _network(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("network").add_argument
    add(
        "--netname",
        metavar="FILE",
        help=".onnx, .onnx.gz, .tf, .pyt, .nnet, .pb, .meta, .keras, .h5 or a SavedModel folder",
    )
    add(
        "--input_shape",
        nargs="+",
        type=threads,
        metavar="N",
        help="the shape of one input, such as 3 32 32, where the file leaves it open",
    )
    add(
        "--output_name",
        nargs="+",
        metavar="NAME",
        help="the output or hidden value to analyse (default: the file's outputs)",
    )
    add(
        "--mean",
        nargs="+",
        type=finite,
        metavar="M",
        help="the network receives (x - mean) / std; one value, or one a channel or input",
    )
    add("--std", nargs="+", type=positive, metavar="S", help="see --mean")


def _samples(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("robustness around samples").add_argument
    add("--dataset", choices=DATASETS, help="test images, and the default mean and std")
    add("--data", metavar="FILE", help="your own samples: CSV, IDX or .npz")
    add("--subset", metavar="S", help="read ../data/<dataset>_test_S.csv")
    add("--from_test", type=count, default=0, metavar="ROW", help="first row, from 0")
    add("--num_tests", type=count, metavar="N", help="number of rows (default: all)")
    add(
        "--epsilon",
        type=radius,
        default=0,
        metavar="R",
        help="the radius, such as 0.01 or 2/255 (default: 0)",
    )
    add(
        "--lp_norm",
        choices=("inf", "2", "1"),
        default="inf",
        help="the norm that measures the radius (default: inf, a box)",
    )
    add("--epsfile", metavar="FILE", help="a radius for each row")
    add("--feature_radii", metavar="FILE", help="a radius for each input; 0 fixes it")
    add("--target", metavar="FILE", help="for each row, the one class that its label must beat")
    add(
        "--threshold",
        type=finite,
        metavar="T",
        help="a network with one output says class 1 above T (default: 0.5 after a sigmoid, "
        "else 0)",
    )
    add(
        "--tolerance",
        type=radius,
        metavar="T",
        help="regression: every output must stay within T of its value at the sample",
    )
    add(
        "--normalized_region",
        type=boolean,
        default=True,
        metavar="BOOL",
        help="true (default): clip to [0, 1], then normalise; false: the radius applies after "
        "normalising, unclipped",
    )
    add(
        "--data_scale",
        choices=("auto", "pixels", "unit", "raw"),
        default="auto",
        help="pixels: divide by 255 and clip to [0, 1]; unit: only clip; raw: neither "
        "(default: decided from the values)",
    )
    add("--quant_step", type=positive, metavar="Q", help="divide the inputs by Q and round")
    add(
        "--certified_radius",
        action="store_true",
        help="find each sample's largest radius proved and smallest broken, up to --epsilon "
        "(default: 1)",
    )


def _images(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("transformed and deformed images").add_argument
    add(
        "--transform",
        metavar="TEXT",
        help='such as "Rotation(-10,10)"; also Scale, Shear, Translation, Translation1d and '
        "Brightness, joined with ;. --epsilon adds noise, and --complete true splits the ranges",
    )
    add("--geometric", "-g", action="store_true", help="ERAN's mode, with one of the next two")
    add("--geometric_config", metavar="FILE", help="DeepG's config.txt")
    add("--data_dir", metavar="DIR", help="regions that DeepG wrote")
    add("--num_params", type=count, default=0, metavar="N", help="checked against those files")
    add("--spatial", action="store_true", help="each pixel moves by a flow vector of its own")
    add("--t-norm", choices=("inf", "2", "1"), default="inf", help="of a flow (default: inf)")
    add(
        "--delta",
        type=radius,
        default=Fraction(3, 10),
        metavar="PIXELS",
        help="the bound on that norm (default: 0.3)",
    )
    add(
        "--gamma",
        type=radius_or_inf,
        default=math.inf,
        metavar="PIXELS",
        help="the bound on the difference of neighbours' flows (default: inf)",
    )


def _specifications(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("specifications").add_argument
    add("--vnn_lib_spec", metavar="FILE", help="VNN-LIB; its assertions describe a counterexample")
    add("--input_box", metavar="FILE", help="input intervals; alone, it reports output bounds")
    add("--output_constraints", metavar="FILE", help="what must hold on the box or zonotope")
    add("--zonotope", metavar="FILE", help="an input zonotope")
    add(
        "--specnumber",
        type=int,
        choices=range(1, 11),
        metavar="1..10",
        help="ACAS Xu property, with --dataset acasxu",
    )


def _analysis(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("analysis").add_argument
    add(
        "--domain",
        choices=DOMAINS,
        default="deeppoly",
        metavar="NAME",
        help="deeppoly (default) or deepzono; refinepoly and refinezono also optimise slopes; "
        "auto tries cheaper passes before deeppoly; "
        "interval and crown_ibp are looser and cheaper; gpupoly and refinegpupoly run on the CPU",
    )
    add("--attack", action="store_true", help="search for a counterexample where the proof fails")
    add(
        "--complete",
        type=boolean,
        default=False,
        metavar="BOOL",
        help="attack, then branch and bound (default: false)",
    )
    add(
        "--timeout_complete",
        type=seconds,
        metavar="SECONDS",
        help="the budget of one query (default: one of the next two)",
    )
    add(
        "--timeout_final_milp",
        type=seconds,
        default=100,
        metavar="SECONDS",
        help="the budget of a query that branches (default: 100)",
    )
    add(
        "--timeout_final_lp",
        type=seconds,
        default=100,
        metavar="SECONDS",
        help="the budget of a query that only optimises slopes (default: 100)",
    )
    add(
        "--arithmetic",
        choices=("real", "float32"),
        default="real",
        help="prove for the exact network (default), or also as a float32 runtime executes it",
    )
    add(
        "--elu_relaxation",
        choices=("tight", "min_slope"),
        default="tight",
        help="chord and tangent (default), or the lines of Flores and Linvill",
    )
    add(
        "--use_default_heuristic",
        type=boolean,
        default=True,
        metavar="BOOL",
        help="false: DeepPoly's lower line for ReLU is always flat",
    )
    add("--numproc", type=threads, metavar="N", help="at most N threads (default: one a CPU)")
    add("--seed", type=count, default=0, metavar="N", help="seed of the attack (default: 0)")


def _output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--quiet", action="store_true", help="print only the closing line and the summary")
    add("--json", metavar="FILE", help="one JSON line a query, flushed as it ends")
    add("--results_file", metavar="FILE", help="the VNN-COMP result and counterexample")
    add("--save_counterexamples", metavar="DIR", help="write each counterexample as DIR/N.npz")
    add("--draw_counterexamples", metavar="DIR", help="draw each beside its image as DIR/N.png")
    add("--certificate", metavar="DIR", help="write DIR/N.cert, which eran check confirms")
    add("--logdir", metavar="DIR", help="also write the output to DIR/<logname>.log")
    add("--logname", metavar="NAME", help="default: the date and time")
    add(
        "--debug",
        type=boolean,
        default=False,
        metavar="BOOL",
        help="list the layers, and say on stderr what decided each query",
    )


def _accepted(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(["--refine_neurons", *WITHOUT_EFFECT])
    add = parser.add_argument_group(
        "other flags of ERAN",
        "These only draw a warning:\n"
        + "\n".join(textwrap.wrap(names, 76, break_on_hyphens=False)),
    ).add_argument
    add("--refine_neurons", action="store_true", help=argparse.SUPPRESS)
    for name, (kind, default) in WITHOUT_EFFECT.items():
        add(name, type=kind, default=default, help=argparse.SUPPRESS)
