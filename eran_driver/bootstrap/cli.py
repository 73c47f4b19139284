"""The command line of `eran bootstrap`."""

import argparse
import contextlib
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from eran_driver.bootstrap import joint, report
from eran_driver.bootstrap.comparison import Comparison
from eran_driver.bootstrap.config import Claim, Config, read_config
from eran_driver.bootstrap.data import Split, blurred, check_alike, read_data, read_split
from eran_driver.bootstrap.estimator import CCNN
from eran_driver.bootstrap.intake import Intake, plain_intake
from eran_driver.bootstrap.outcome import Figures
from eran_driver.bootstrap.outputs import Outputs
from eran_driver.errors import InputError
from eran_driver.plumbing.arguments import Parser

_SUMMARY_VERSION = 1
_MODEL_FLAGS = ("backbone", "layer", "image_size", "mean", "std", "replicates", "seed", "workers")


def main(argv: list[str]) -> int:
    arguments = _arguments(argv)
    with Outputs(arguments.out) as out, report.progress() as progress:
        if out.folder.exists():
            out.claim()  # Even a refused run leaves no earlier report to be taken for its own.
        flags = {name: getattr(arguments, name) for name in _MODEL_FLAGS}
        config = read_config(arguments.config, **{k: v for k, v in flags.items() if v is not None})
        splits = _read_splits(config, arguments.data, arguments.unrelated, out.folder)
        model, train, test = config.ccnn, splits["train"], splits["test"]
        comparison = Comparison(config, splits, out)
        if config.claim:
            _check_provable(model, train)
        out.claim()

        own = comparison.fit(model, progress)
        model.save(out.path("model.npz"))
        report.write_intervals(out, test, model, own, config.level)
        proof = config.claim and _prove(model, config.claim, test, out)
        outcomes = {"ccnn": own, **dict(comparison.others(progress))}
        report.write_selection(out, outcomes)

        methods = {name: outcome.figures for name, outcome in outcomes.items()}
        sizes = {"train_images": len(train.labels), "test_images": len(test.labels)}
        summary = {"version": _SUMMARY_VERSION, **own.figures, **sizes, "level": config.level}
        summary |= {"seed": config.seed, "methods": methods, "proof": proof}
        out.finish(summary | {"classes": model.classes_.tolist()}, model.backbone)

    print(report.table(methods))
    print(f"\n{report.reading(model, len(train.labels), len(test.labels))}")
    if proof:
        print(
            f"\nVerified {proof['verified']} of {proof['images']} images: at least "
            f"{proof['share'] * 100:g}% of the replicates keep the label within {proof['epsilon']}."
        )
    print(f"\nThe results are in {out.folder}")
    return 0


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = _parser()
    try:
        return parser.read(argv)
    except InputError:
        if (named := parser.glance(argv).get("out")) and Path(named).is_dir():
            with contextlib.suppress(InputError), Outputs(Path(named)) as out:
                out.claim()
        raise


def _parser() -> Parser:
    parser = Parser(
        releases=["help data out unrelated"],
        prog="eran bootstrap",
        description="Fit a convexified CNN, and give bootstrap intervals for its predictions.",
        epilog="Run the same command again to resume. docs/bootstrap.md describes the config.",
    )
    parser.add_argument(
        "config", type=Path, nargs="?", help="optional, such as configs/bootstrap_quick.toml"
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        required=True,
        help="a CSV or .npz file; or a folder with a folder of photographs for each class, "
        "four IDX files, CIFAR-10's .bin batches, or train.npz and test.npz",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        default=Path("results/bootstrap"),
        help="where the results go (default: %(default)s)",
    )
    parser.add_argument(
        "--unrelated",
        type=Path,
        metavar="PATH",
        help="data of another kind: its intervals are measured, and train-and-forget learns it",
    )
    add = parser.add_argument_group("the model (these override the config)").add_argument
    add(
        "--backbone",
        metavar="NAME",
        help="a frozen network: a name on the Hugging Face hub such as timm/resnet18.a1_in1k, "
        "its folder, or an ONNX or Keras file",
    )
    add("--layer", metavar="NAME", help="the backbone's layer that feeds the CCNN")
    add("--image_size", type=int, metavar="N", help="resize the images to N by N pixels")
    for name, what in (("mean", "subtracted from"), ("std", "that then divides")):
        text = f"for each channel, the number {what} the backbone's input, which is in [0, 1]"
        add(f"--{name}", type=float, nargs="+", metavar="X", help=text)
    add("--replicates", type=int, metavar="N", help="resamples to fit (default: 100)")
    add("--seed", type=int, metavar="N", help="of the split and the resamples (default: 0)")
    add("--workers", type=int, metavar="N", help="threads (default: one for each core)")
    return parser


def _read_splits(config: Config, path: Path, other: Path | None, out: Path) -> dict[str, Split]:
    """Those that `Comparison` takes."""
    data, classes, splits = config.data, config.transfer.unrelated_classes, {}
    related = other is None and classes is None
    if "forget" in config.transfer.recipes:
        if related:
            raise InputError(
                "train-and-forget needs unrelated data: add --unrelated DIR, "
                "or set transfer.unrelated_classes"
            )
        splits["forget"] = read_split(other or path, "train", classes, data.train, data, out)
    splits["train"], splits["test"] = read_data(path, data, out)
    if not related:
        try:
            found = read_split(other or path, "test", classes, None, data, out)
            check_alike("unrelated", found, splits["train"])
        except InputError as error:
            warnings.warn(f"no intervals are measured on unrelated data: {error}", stacklevel=1)
        else:
            rows = np.random.default_rng([config.seed, 7]).permutation(len(found.labels))
            rows = rows[: len(splits["test"].labels)]
            splits["unrelated"] = Split(found.images[rows], found.labels[rows], found.rows[rows])
    if "forget" in splits:
        check_alike("unrelated", splits["forget"], splits["train"])
    if data.blur:
        intake = plain_intake(splits["train"].images, config.ccnn)
        for name in ("train", "test"):
            images = blurred(intake(splits[name].images)[:], data.blur)
            splits[name] = replace(splits[name], images=images)
    return splits


def _check_provable(model: CCNN, train: Split) -> None:
    """Refuses a backbone that the verifier cannot read, before any replicate is fitted."""
    joint.row_values(model.replicates, len(set(train.labels)))
    backbone = model._open_backbone()
    assert backbone is not None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"backbone{backbone.suffix}")
        backbone.write(path, Intake.of(train.images, model, backbone).shape)
        joint.load_exported(path)


def _prove(model: CCNN, claim: Claim, test: Split, out: Outputs) -> Figures:
    model.export(out.path(f"replicates{joint.linear_backbone(model._state()).suffix}"))
    images, labels = test.images[: claim.images], test.labels[: claim.images]
    started = time.process_time()
    proof = model.prove(images, labels, claim.epsilon, claim.share)
    seconds = time.process_time() - started
    report.write_proof(out.path("proof.csv"), test, proof)
    return {
        "epsilon": float(claim.epsilon),
        "share": claim.share,
        "images": len(images),
        "verified": int(proof.verified.sum()),
        "cpu_seconds": seconds,
    }
