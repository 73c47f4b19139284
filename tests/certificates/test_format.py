"""The file: one written from the manual alone, and damaged ones."""

import json
import struct
import zlib

import numpy as np
import pytest

from eran_check import certificate
from eran_check.errors import Refused
from tests.certificates.support import below, finding
from tests.loaders.graphs import Graph


def sealed(header, payload=b""):
    body = b"eran-certificate 1\n" + json.dumps(header).encode() + b"\n" + payload
    return body + struct.pack("<I", zlib.crc32(body))


def by_hand(variables=(0, -1, -1), **changes):
    """Halves the one input at 0."""
    count, leaves = len(variables), variables.count(-1)
    tree = {
        "variables": ["i32", 0, count],
        "points": ["f32", 4 * count, count],
        "weights": ["f32", 8 * count, leaves, 1],
        "units": ["i32", 0, 0],
        "multipliers": ["f32", 0, leaves, 0],
    }
    payload = struct.pack(f"<{count}i{count + leaves}f", *variables, *[0] * count, *[1] * leaves)
    return sealed({"proofs": [{"boxes": tree | changes}]}, payload)


def says(data, level=0.25):
    """Of relu(x) - relu(x), whose one pass over [-1, 1] gives no bound under 0.5."""
    g = Graph([1, 1])
    model = g.model(g.MatMul(g.Relu(g.MatMul("x", np.ones((1, 2)))), np.array([[1.0], [-1.0]])))
    return finding(model, below([-1], [1], level), data)


def test_a_certificate_from_the_manual_is_accepted():
    assert says(by_hand()) == "proved"
    assert says(sealed({"proofs": [{}]}), level=1.25) == "proved"


def test_a_refusal_names_the_leaf_and_the_bound():
    expected = "refused: violation 0, leaf 0: the bound is 0.75, and must be below 0"
    assert says(by_hand((-1,))) == says(sealed({"proofs": [{}]})) == expected


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "starts with"),
        (by_hand().replace(b"certificate 1", b"certificate 2"), "starts with"),
        (by_hand()[:-9], "checksum"),
        (sealed({"proofs": []}), "the query has 1 cases"),
        (sealed([]), "malformed"),
        (by_hand((0, -1)), "lacks a leaf"),
        (by_hand((-1, 0, -1)), "no parent"),
        (by_hand((0, *(0, -1) * 1100, -1, -1)), "too deep"),
        (by_hand((1, -1, -1)), "an input that the network does not have"),
        (by_hand(variables=(0, -1, -1), units=["i32", 0, 1 << 60]), "malformed"),
        (by_hand(points=["f32", 0, 3]), "NaN"),
        (by_hand(points=["O", 0, 3]), "malformed"),
        (sealed({"counterexample": {"case": 0, "point": ["f64", 0, 1]}}, bytes(8)), "not shown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_certificate_is_refused(data, words):
    assert says(data).startswith("refused") and words in says(data)


def test_a_missing_or_oversized_file_is_refused_unread(tmp_path):
    with pytest.raises(Refused, match="no certificate"):
        certificate.read(tmp_path / "0.cert")
    with (tmp_path / "0.cert").open("wb") as sparse:
        sparse.truncate(certificate.MOST_BYTES + 1)
    with pytest.raises(Refused, match="larger than"):
        certificate.read(tmp_path / "0.cert")
