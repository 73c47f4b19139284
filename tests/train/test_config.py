from pathlib import Path

import pytest

from eran_driver.errors import InputError
from eran_driver.train.config import Defence, Recipe, read_config

NETWORK = "[networks]\na = {}\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "train.toml"
    path.write_text(text, encoding=encoding)
    return read_config(path)


def test_the_study_is_configured_as_reported():
    recipes = read_config(Path(__file__).parents[2] / "configs/train_study.toml")
    defence = Defence(1, 0.1, 16, 2, 0.1, 0.05, 5)
    assert len(recipes) == 7
    for name in ["elu", "elu_defended", "relu", "relu_defended", "sigmoid", "tanh", "gelu"]:
        activation, _, defended = name.partition("_")
        assert recipes[name] == Recipe(
            activation, (100,) * 5, 0, 10, 100, 1e-3, 0.1307, 0.3081, defence if defended else None
        )


def test_a_network_overrides_the_shared_settings(tmp_path):
    text = "version = 1\n[training]\nepochs = 3\n[networks]\na = {}\n"
    recipes = read(tmp_path, text + 'b = { epochs = 4, activation = "ELU" }', "utf-8-sig")
    assert recipes == {"a": Recipe(epochs=3), "b": Recipe(epochs=4, activation="elu")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs = 1\n" + NETWORK, "unknown key 'epochs' in the top level"),
        ("[training]\nepoch = 1\n" + NETWORK, r"unknown key 'epoch' in \[training\]"),
        ("[defence]\nradius = 1\n" + NETWORK, r"unknown key 'radius' in \[defence\]"),
        ("[networks.a]\nwidth = 1", r"unknown key 'width' in \[networks.a\]"),
        ("[networks.a]\nepochs = true", "epochs .* whole number"),
        ("[networks.a]\nstd = 0", "std .* above 0"),
        ("[networks.a]\nmean = nan", "mean .* a number"),
        ("[networks.a]\nhidden = [1_000_000]", "hidden .* widths from 1 to"),
        ("[networks.a]\nactivation = ['elu']", "activation .* one of elu"),
        ("[networks]\na = 'elu'", "must be a table"),
        ("[networks]\n'../a' = {}", "cannot name a file"),
        ("[networks]\na = {}\nA = {}", "only in letter case"),
        ("", "names no network"),
        ("[networks", "train.toml: Expected"),
    ],
)
def test_a_bad_config_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "version = 1\n" + text)


@pytest.mark.parametrize(("line", "message"), [("", "no version"), ("version = 2", "version 2")])
def test_only_version_1_is_read(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"{line}\n{NETWORK}")
