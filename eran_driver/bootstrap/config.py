"""An experiment, as its TOML file describes it."""

import dataclasses
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from eran_driver.bootstrap.backbone_files import is_hub_name
from eran_driver.bootstrap.data import Classes, Data
from eran_driver.bootstrap.estimator import CCNN
from eran_driver.bootstrap.lenet import ACTIVATIONS, LENETS, POOLINGS, LeNet, Training
from eran_driver.bootstrap.settings import check_whole
from eran_driver.bootstrap.transfer import Recipe
from eran_driver.errors import InputError
from eran_driver.plumbing import config as toml

_WITHOUT_A_FILE = {"ccnn": {"radius": "auto"}}
_classes = toml.many(toml.such_that("class numbers or names", lambda v: type(v) in (int, str)))
_inner_share = toml.number("a share between 0 and 1", lambda v: 0 < v < 1)


@dataclass(frozen=True)
class Baselines:
    lenets: dict[str, LeNet]
    replicates: int
    ensemble: int
    ensemble_lenet: LeNet
    few_step: bool


@dataclass(frozen=True)
class Transfer:
    recipes: list[Any]
    lenet: LeNet
    noise: float
    unrelated_classes: Classes
    head: CCNN


@dataclass(frozen=True)
class Claim:
    """What the joint proof is to show."""

    epsilon: Fraction
    share: float
    images: int


@dataclass(frozen=True)
class Config:
    seed: int
    level: float
    data: Data
    ccnn: CCNN
    training: Training
    baselines: Baselines
    transfer: Transfer
    claim: Claim | None


def read_config(path: Path | None, **flags: Any) -> Config:
    """`flags` are parameters of the CCNN, and override the file's."""
    root = toml.read_config(path, {}) if path else toml.Table(_WITHOUT_A_FILE, Path(), {})
    seed, level = root.get("seed", toml.whole, 0), root.get("level", toml.positive, 0.95)
    if level >= 1:
        raise root.error("level", "takes a share below 1, such as 0.95")
    seed = flags.get("seed", seed)
    check_whole("--seed", seed, 0)
    sizes = root.table("lenets")
    lenets = {name: _lenet(sizes.table(name), default) for name, default in LENETS.items()}
    ccnn = _ccnn(root.table("ccnn"), seed, own_backbone=True)
    if "backbone" in flags and ccnn.kernel == "auto":
        ccnn.kernel = "linear"
    ccnn.set_params(**flags)._check()
    config = Config(
        seed,
        level,
        _data(root.table("data"), seed),
        ccnn,
        _training(root.table("training")),
        _baselines(root.table("baselines"), lenets),
        _transfer(root.table("transfer"), lenets, seed),
        _claim(root.table("proof")),
    )
    root.finish()
    config.transfer.head.workers = flags.get("workers", config.transfer.head.workers)
    if config.claim and not (ccnn.backbone and ccnn.kernel == "linear" and ccnn.replicates):
        raise root.error("proof", 'needs a backbone, kernel = "linear" and replicates in [ccnn]')
    return config


def _data(table: toml.Table, seed: int) -> Data:
    return Data(
        table.get("train", toml.count, None),
        table.get("test", toml.count, None),
        table.get("classes", _classes, None),
        table.get("blur", toml.radius, 0.0),
        table.get("test_share", _inner_share, Data.test_share),
        seed,
    )


def _ccnn(table: toml.Table, seed: int, *, own_backbone: bool) -> CCNN:
    model = CCNN(seed=seed)
    apart = ["backbone", "layer"] + ([] if own_backbone else ["image_size", "mean", "std"])
    for name, default in model.get_params().items():
        if name not in apart:
            model.set_params(**{name: table.get(name, lambda value: value, default)})
    if own_backbone:
        written = table.get("backbone", toml.text, None)
        path = written and table.locate(written)
        model.backbone = written if path and is_hub_name(written) and not path.exists() else path
        model.layer = table.get("layer", toml.text, None)
    try:
        model._check()
    except InputError as error:
        raise table.error(*str(error).split(" ", 1)) from None
    return model


def _lenet(table: toml.Table, default: LeNet) -> LeNet:
    shared = table.given(hidden=toml.count, activation=toml.one_of(ACTIVATIONS))
    if not default.filters:
        return dataclasses.replace(default, **shared)
    filters = table.get("filters", toml.many(toml.count), default.filters)
    kernels = table.get("kernels", toml.many(toml.count), default.kernels)
    if len(filters) != len(kernels):
        raise table.error("kernels", f"takes one size for each of the {len(filters)} convolutions")
    shared |= table.given(pooling=toml.one_of(POOLINGS))
    return dataclasses.replace(default, filters=tuple(filters), kernels=tuple(kernels), **shared)


def _training(table: toml.Table) -> Training:
    checks = {"epochs": toml.count, "batch_size": toml.count, "learning_rate": toml.positive}
    defaults = dataclasses.asdict(Training())
    given: dict[str, Any] = {key: table.get(key, checks[key], defaults[key]) for key in checks}
    return Training(**given)


def _baselines(table: toml.Table, lenets: dict[str, LeNet]) -> Baselines:
    name = toml.one_of(lenets)
    return Baselines(
        {chosen: lenets[chosen] for chosen in table.get("lenets", toml.many(name), [])},
        table.get("replicates", toml.count, 100),
        table.get("ensemble", toml.whole, 0),
        lenets[table.get("ensemble_lenet", name, "paper")],
        table.get("few_step", toml.flag, False),
    )


def _transfer(table: toml.Table, lenets: dict[str, LeNet], seed: int) -> Transfer:
    return Transfer(
        table.get("recipes", toml.many(toml.one_of(get_args(Recipe))), []),
        lenets[
            table.get(
                "lenet", toml.one_of([name for name in lenets if lenets[name].filters]), "paper"
            )
        ],
        table.get("noise", toml.positive, 0.5),
        table.get("unrelated_classes", _classes, None),
        _ccnn(table.table("ccnn"), seed, own_backbone=False),
    )


def _claim(table: toml.Table) -> Claim | None:
    if not table.keys():
        return None
    share = table.get("share", toml.positive, 0.95)
    if share > 1:
        raise table.error("share", "takes a number above 0 and at most 1")
    epsilon = Fraction(str(table.get("epsilon", toml.radius)))
    return Claim(epsilon, share, table.get("images", toml.count, 100))
