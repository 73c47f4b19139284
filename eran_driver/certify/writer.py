"""Gives each decided query its certificate, and takes back a verdict that can be given none."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from elina_ext.core import Options, Stop, Stopped
from elina_ext.search import Device, Search
from eran_check import certificate
from eran_check.certificate import Certificate, Counterexample, Proof
from eran_check.errors import Refused
from eran_check.graph import Linear, Unary
from eran_check.query import Case
from eran_driver.certify.checking import path_of
from eran_driver.certify.encoding import encode
from eran_driver.certify.scope import in_scope, refuse_options
from eran_driver.certify.statement import Statement, clauses_of, refuse_conditions, region_of
from eran_driver.certify.subject import Subject
from eran_driver.plumbing.writing import reported, write_bytes
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import SEARCH_SECONDS, Settings, budget, thread_count
from eran_driver.verify.workers import Run, alone

_AMPLE = 2.0**-11
"""A margin of this share of the outputs' size is far more than the checker's rounding costs..."""
_ORDINARY = 2.0**7
"""...if the sizes of inputs, outputs and a layer's neurons are within this factor of the usual."""
_MOST_REACH = 2.0**10
"""Rounding a coefficient costs 2**-23 of its neuron's size, which must stay well under _AMPLE."""
_FEW_INPUTS = 8
"""Up to this many inputs that vary are split first, for the following share of the time."""
_INPUT_SHARE = 0.8
_PLAIN_SHARE = 0.1
"""Anchored planes make the hints larger, so a search first has this share of the time without."""


class Writer:
    def __init__(
        self,
        subject: Subject,
        folder: str | os.PathLike[str],
        settings: Settings,
        first: Statement | None,
        reach: float = math.inf,
    ) -> None:
        """Refuses at once what is out of scope, going by the `first` query.

        `reach` bounds the size of every input of every query.
        """
        refuse_options({"arithmetic": settings.arithmetic})
        self._subject, self._folder, self._settings = subject, folder, settings
        self._plain = (
            settings.domain != "interval" and reach < _ORDINARY and _evenly_scaled(subject)
        )
        refuse_conditions(subject.network, first(False) if first else ())
        with reported(f"--certificate {folder}"):
            Path(folder).mkdir(parents=True, exist_ok=True)

    def each(self, results: Results, stated: Callable[[int], Statement]) -> Results:
        with contextlib.closing(results):
            for result in results:
                yield self.certify(result, stated(result.index))

    def certify(self, result: Result, statement: Statement) -> Result:
        """Writes the certificate of a verified or unsafe result, in place of any earlier one."""
        started, data, allowed = time.monotonic(), None, budget(self._settings)
        deadline = started + (SEARCH_SECONDS if allowed == math.inf else allowed)
        try:
            with in_scope("this property"):
                if result.verdict == "verified":
                    data = self._proof(result, statement, deadline)
                elif result.verdict == "unsafe":
                    data = self._refutation(result, statement(True))
        except Refused as refusal:
            note = f"no certificate was found that the checker accepts ({refusal})"
            result = replace(result, note=note)
            if result.verdict == "verified":
                result = replace(result, verdict="unknown", method=None, margin=-math.inf)
                result = replace(result, timed_out=time.monotonic() >= deadline)
        path = path_of(self._folder, result.index)
        if data is not None:
            write_bytes(path, data, durable=False)
        else:
            with reported(str(path)):
                path.unlink(missing_ok=True)
        return replace(result, slopes=None, seconds=result.seconds + time.monotonic() - started)

    def _confirmed(self, made: Certificate, cases: Sequence[Case]) -> bytes:
        from eran_check import proof

        if len(data := encode(made)) > certificate.MOST_BYTES:
            raise Refused("it would be too large")
        proof.check(self._subject.network, cases, certificate.parse(data))
        return data

    def _refutation(self, result: Result, cases: Sequence[Case]) -> bytes:
        point, refusal = result.counterexample, Refused("the query has no case")
        assert point is not None

        def distance(at: int) -> float:
            lower, upper = np.array(cases[at].outer, float)
            return float(np.abs(point - point.clip(lower, upper)).max())

        distances = [distance(at) for at in range(len(cases))]
        for at in np.flatnonzero(distances == np.min(distances, initial=math.inf)).tolist():
            try:
                return self._confirmed(Counterexample(at, point), cases)
            except Refused as latest:
                refusal = latest
        raise refusal

    def _proof(self, result: Result, statement: Statement, deadline: float) -> bytes:
        if result.method == "bounds" and result.slopes is not None:
            made = [Proof(self._numbered(result.slopes), [], [], None)]
            size = max(np.abs(result.lower).max(), np.abs(result.upper).max())
            ample = size * _ORDINARY > 1 and _AMPLE * size < result.margin < math.inf
            if self._plain and ample and size < _ORDINARY**2:
                return encode(made)
            try:
                return self._confirmed(made, statement(False))
            except Refused:
                pass  # Better slopes may leave more room.
        cases = statement(False)
        return alone(lambda run: self._searched(cases, run, deadline))

    def _searched(self, cases: Sequence[Case], run: Run, deadline: float) -> bytes:
        proofs = [self._search(case, run, deadline) for case in cases]
        if len(data := encode(proofs)) > certificate.MOST_BYTES:
            raise Refused("it would be too large")
        certificate.parse(data)
        return data

    def _numbered(self, slopes: Any) -> Any:
        """The engine's slopes, in the order of a certificate."""
        found = np.zeros((self._subject.network.neurons, 2), np.float32)
        if numbers := list(self._subject.translation.numbers.values()):
            found[np.concatenate(numbers)] = np.nan_to_num(slopes)
        return found

    def _search(self, case: Case, run: Run, deadline: float) -> Proof:
        """A proof that the checker accepts."""
        from eran_check import proof
        from eran_driver.certify.boxes import split_inputs
        from eran_driver.certify.neurons import proof_of

        if not case.violations:
            return Proof(None, [], [], None)
        subject, claim = self._subject, proof.Claim(self._subject.network, case)
        if not case.ball and (claim.region[1] - claim.region[0] > 1).sum() <= _FEW_INPUTS:
            stop = run.stop(_INPUT_SHARE * (deadline - time.monotonic()))
            if (tree := split_inputs(claim, lambda: stop.reached)) is not None:
                return Proof(None, [], [], tree)

        network, region = subject.model.network, region_of(case)
        clauses = clauses_of(case, network.outputs)
        stop = run.stop(deadline - time.monotonic())
        options = Options(threads=thread_count(self._settings), stop=stop)

        def recording() -> Search:
            search = Search(network, region, clauses, options)
            search.keep(certificate.MOST_BYTES // 4)
            return search

        def attempt(search: Search, until: Stop, *without: Device) -> Proof:
            outcome = search.run(until, branch=True, hunt=False, without=without)
            if not outcome.proved.all():
                raise Refused("the time ran out" if outcome.timed_out else "the search gave up")
            numbers = subject.translation.numbers
            made = proof_of(search.record(), numbers, claim.starts, self._numbered(slopes))
            self._confirmed([made], [case])
            return made

        try:
            batch = replace(
                clauses, **{n: getattr(clauses, n)[None] for n in ("columns", "weights", "offsets")}
            )
            slopes = network.bound_regions([region], batch, options, outputs=False).slopes[0]
            plain = recording()
            with contextlib.suppress(Refused):
                briefly = run.stop(_PLAIN_SHARE * (deadline - time.monotonic()))
                return attempt(plain, briefly, "anchors")
            with contextlib.suppress(Refused, MemoryError):
                return attempt(recording(), stop)
            return attempt(plain, stop, "anchors")
        except Stopped:
            raise Refused("the time ran out") from None
        except MemoryError:
            raise Refused("it would be too large") from None


def _evenly_scaled(subject: Subject) -> bool:
    """Whether one exponent for each layer, as the checker has, serves all its weights, and
    ordinary inputs seem to give no neuron a size of which its rounding would matter."""
    reach = dict.fromkeys(subject.network.nodes, 1.0)
    for node in subject.network.nodes[1:]:
        if isinstance(node, Unary) and node.function.name not in ("Sigmoid", "Tanh"):
            reach[node] = reach[node.source]
        if not isinstance(node, Linear):
            continue
        reach[node] = np.abs(node.bias).max()
        for term in node.terms:
            sizes = np.abs(term.weights)
            reach[node] += reach[term.source] * np.einsum("ij,ij->i", sizes, sizes).mean() ** 0.5
            for largest in (sizes.max(axis=1), sizes.max(axis=0)):
                used = np.sort(largest[largest > 0])  # np.median is slow to import.
                usual = used[len(used) // 2] if len(used) else 1.0
                if largest.max() > _ORDINARY * min(usual, 1) or usual * _ORDINARY < 1:
                    return False
    return max(reach.values()) < _MOST_REACH
