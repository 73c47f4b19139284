"""The command line of `eran bootstrap`."""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from eran_driver.bootstrap import joint, metrics, report
from eran_driver.bootstrap.backbone_files import open_backbone
from eran_driver.bootstrap.comparison import Comparison, Figures
from eran_driver.bootstrap.config import Claim, Config, read_config
from eran_driver.bootstrap.data import Split, blurred, read_split
from eran_driver.bootstrap.estimator import CCNN
from eran_driver.errors import InputError

_SUMMARY_VERSION = 1
_OUTPUTS = ("summary.json", "intervals.csv", "intervals.png", "proof.csv")


def main(argv: list[str]) -> int:
    arguments = _parser().parse_args(argv)
    config, out = read_config(arguments.config), arguments.out
    train, test, unrelated = _read_data(config, arguments.data, arguments.unrelated)
    comparison = Comparison(config, train, test, unrelated, out)
    model = config.ccnn
    if config.claim:
        _check_provable(model, train)
    out.mkdir(parents=True, exist_ok=True)

    with report.progress() as progress:
        figures, probabilities, replicates = comparison.fit(model, progress)
        for name in _OUTPUTS:
            (out / name).unlink(missing_ok=True)
        model.save(out / "model.npz")
        if replicates is not None:
            ends = metrics.interval(replicates, config.level)
            report.write_intervals(out, test, model.classes_, probabilities, ends, config.level)
        proof = config.claim and _prove(model, config.claim, test, out)
        methods = {"ccnn": figures, **dict(comparison.others(progress))}

    sizes = {"train_images": len(train.labels), "test_images": len(test.labels)}
    summary = {"version": _SUMMARY_VERSION, **figures, **sizes, "level": config.level}
    summary |= {"seed": config.seed, "methods": methods, "proof": proof}
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    print(report.table(methods))
    if proof:
        print(
            f"\nVerified {proof['verified']} of {proof['images']} images: at least "
            f"{proof['share'] * 100:g}% of the replicates keep the label within {proof['epsilon']}."
        )
    print(f"\nThe results are in {out}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eran bootstrap",
        description="Fit a convexified CNN, and give bootstrap intervals for its predictions.",
        epilog="Run the same command again to resume. docs/bootstrap.md describes the config.",
    )
    parser.add_argument("config", type=Path, help="such as configs/bootstrap_quick.toml")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        required=True,
        help="a folder of four IDX files, CIFAR-10's .bin batches, or train.npz and test.npz",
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
        metavar="DIR",
        help="other data of the same shape, for train-and-forget",
    )
    return parser


def _read_data(
    config: Config, folder: Path, other: Path | None
) -> tuple[Split, Split, Split | None]:
    data, unrelated = config.data, None
    if "forget" in config.transfer.recipes:
        classes = config.transfer.unrelated_classes
        if other is None and classes is None:
            raise InputError(
                "train-and-forget needs unrelated data: add --unrelated DIR, "
                "or set transfer.unrelated_classes"
            )
        unrelated = read_split(other or folder, "train", classes, data.train)
    train = read_split(folder, "train", data.classes, data.train)
    test = read_split(folder, "test", data.classes, data.test)
    if data.blur:
        train, test = (replace(s, images=blurred(s.images, data.blur)) for s in (train, test))
    return train, test, unrelated


def _check_provable(model: CCNN, train: Split) -> None:
    """Refuses a backbone that the verifier cannot read, before any replicate is fitted."""
    assert model.backbone is not None
    joint.row_values(model.replicates, len(set(train.labels)))
    backbone = open_backbone(model.backbone, model.layer)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"backbone{backbone.suffix}")
        backbone.write(path, train.images.shape[1:])
        joint.load_exported(path)


def _prove(model: CCNN, claim: Claim, test: Split, out: Path) -> Figures:
    onnx = str(model.backbone).lower().endswith(".onnx")
    model.export(out / ("replicates.onnx" if onnx else "replicates.keras"))
    images, labels = test.images[: claim.images], test.labels[: claim.images]
    started = time.process_time()
    proof = model.prove(images, labels, claim.epsilon, claim.share)
    seconds = time.process_time() - started
    report.write_proof(out / "proof.csv", test, proof)
    return {
        "epsilon": float(claim.epsilon),
        "share": claim.share,
        "images": len(images),
        "verified": int(proof.verified.sum()),
        "cpu_seconds": seconds,
    }
