"""The command line of `eran train`."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from eran_driver._tensorflow import require_tensorflow
from eran_driver.errors import InputError
from eran_driver.plumbing.arguments import Parser
from eran_driver.train import store
from eran_driver.train.config import Recipe, read_config
from eran_driver.train.dataset import Dataset, download_mnist, read_folder


def main(argv: list[str]) -> int:
    arguments = _parser().read(argv)
    recipes = read_config(arguments.config)
    data = read_folder(arguments.data) if arguments.data else download_mnist()
    out = arguments.out
    for name, recipe in recipes.items():
        try:
            out.mkdir(parents=True, exist_ok=True)
            kept = store.finished(out, name, recipe, data)
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}; choose another --out") from error
        record = kept or store.save(out, name, _train(name, recipe, data), recipe, data)
        print(
            f"{out / name}.onnx: test accuracy {record['test_accuracy']:.4f}, "
            f"first 100 images {record['first_100_accuracy']:.2f}"
            + (" (already trained)" if kept else ""),
            flush=True,
        )
    return 0


def _parser() -> Parser:
    parser = Parser(
        releases=["help data out"],
        prog="eran train",
        description="Train the networks of a TOML config and save them as ONNX.",
    )
    parser.add_argument("config", type=Path, help="such as configs/train_study.toml")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder of four IDX files (default: MNIST, downloaded by Keras)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        default=Path("nets"),
        help="where NAME.onnx and NAME.json go (default: nets)",
    )
    return parser


def _train(name: str, recipe: Recipe, data: Dataset) -> bytes:
    require_tensorflow("eran train")
    from eran_driver.train.fit import fit

    console = Console(stderr=True, highlight=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(name, total=recipe.epochs)

        def report(epochs: float, loss: float) -> None:
            progress.update(task, completed=epochs)
            if epochs.is_integer():
                # On a terminal, rich moves this above its bar.
                print(
                    f"{name}: epoch {epochs:.0f} of {recipe.epochs}, loss {loss:.4f}",
                    file=sys.stderr,
                )

        try:
            weights = fit(recipe, data, report)
        except InputError as error:
            raise InputError(f"network {name}: {error}") from error
    return store.to_onnx(recipe, data.train_images.shape[1:], weights)
