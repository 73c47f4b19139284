"""A certificate as the bytes of its file. docs/certificates.md has the format."""

import json
import zlib
from typing import Any

import numpy as np

from eran_check.certificate import (
    MAGIC,
    TYPES,
    Certificate,
    Counterexample,
    Hints,
    Narrowing,
    Proof,
    Tree,
)


def encode(certificate: Certificate) -> bytes:
    made = _Encoder()
    header: dict[str, Any]
    if isinstance(certificate, Counterexample):
        point = made.array(certificate.point, "f64")
        header = {"counterexample": {"case": certificate.case, "point": point}}
    else:
        header = {"proofs": [made.proof(proof) for proof in certificate]}
    body = b"".join([MAGIC, json.dumps(header).encode(), b"\n", *made.arrays])
    return body + zlib.crc32(body).to_bytes(4, "little")


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[bytes] = []
        self._offset = 0

    def array(self, values: Any, kind: str) -> list[Any]:
        self.arrays.append(np.asarray(values, TYPES[kind]).tobytes())
        offset, self._offset = self._offset, self._offset + len(self.arrays[-1])
        return [kind, offset, *np.shape(values)]

    def _hints(self, hints: Hints) -> dict[str, Any]:
        entry = {
            "weights": self.array(hints.weights, "f32"),
            "units": self.array(hints.units, "i32"),
            "multipliers": self.array(hints.multipliers, "f32"),
        }
        if hints.anchoring:
            entry["anchors"] = self.array(hints.anchoring.anchors, "f32")
            entry["anchored"] = self.array(hints.anchoring.anchored, "i32")
            entry["openings"] = self.array(hints.anchoring.openings, "f32")
        return entry

    def _narrowings(self, steps: list[Narrowing]) -> list[dict[str, Any]]:
        return [
            {"neurons": self.array(step.neurons, "i32"), "signs": self.array(step.signs, "i32")}
            | self._hints(step.hints)
            for step in steps
        ]

    def _tree(self, tree: Tree | None) -> dict[str, Any] | None:
        if tree is None:
            return None
        variables, points = self.array(tree.variables, "i32"), self.array(tree.points, "f64")
        return {"variables": variables, "points": points} | self._hints(tree.hints)

    def proof(self, proof: Proof) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "slopes": None if proof.slopes is None else self.array(proof.slopes, "f32"),
            "narrowings": self._narrowings(proof.narrowings),
            "branchings": [
                {
                    "violation": one.violation,
                    "narrowings": self._narrowings(one.narrowings),
                    "tree": self._tree(one.tree),
                }
                for one in proof.branchings
            ],
            "boxes": self._tree(proof.boxes),
        }
        return {name: value for name, value in entry.items() if value}
