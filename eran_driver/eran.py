"""Upstream's `ERAN` class, for code that imports it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from elina_ext.environment import default_environment
from eran_driver import loaders
from eran_driver.api import conditions
from eran_driver.errors import InputError
from eran_driver.geometric.expressions import centre, planes_set, verify_planes
from eran_driver.geometric.planes import PlanesSet
from eran_driver.specs.form import Box, Case, Property, Zonotope, rivals
from eran_driver.verify import regions
from eran_driver.verify.layers import layer_bounds
from eran_driver.verify.result import Result
from eran_driver.verify.settings import Settings

Constraints = Sequence[Sequence[tuple[int, int, float]]]
"""An AND of ORs. (i, j, k) is y_i - y_j > k, and (i, -1, k) is y_i < k."""


class ERAN:
    """`model` is a path, an `onnx.ModelProto` or a Keras model; `is_onnx` is not needed."""

    def __init__(self, model: object, session: object = None, is_onnx: bool = False) -> None:
        if session is not None:
            raise InputError("a TensorFlow 1 session cannot be read; pass its .pb or .meta file")
        self._model = loaded = loaders.load(model)
        if loaded.own_normalisation is not None:
            warnings.warn(
                "this graph normalises its own input. Upstream drops those nodes and we keep "
                "them, so give regions that are not normalised",
                stacklevel=2,
            )
        self.input_shape = list(loaded.input_shape)
        # Upstream takes the input of a convolution pixel after pixel, whatever the file says.
        self._order = np.arange(loaded.inputs)
        if loaded.convolutional and loaded.layout == "channels_first":
            self._order = self._order.reshape(-1, loaded.channels or 1).T.ravel()
        print(f"This network has {loaded.neurons} neurons.")

    @default_environment()
    def analyze_box(
        self,
        specLB: ArrayLike,
        specUB: ArrayLike,
        domain: str,
        timeout_lp: float,
        timeout_milp: float,
        use_default_heuristic: bool,
        output_constraints: Constraints | None = None,
        lexpr_weights: object = None,
        lexpr_cst: object = None,
        lexpr_dim: object = None,
        uexpr_weights: object = None,
        uexpr_cst: object = None,
        uexpr_dim: object = None,
        expr_size: int = 0,
        testing: bool = False,
        label: int = -1,
        prop: int = -1,
        spatial_constraints: Mapping[str, Any] | None = None,
        K: int = 3,
        s: int = -2,
        timeout_final_lp: float = 100,
        timeout_final_milp: float = 100,
        use_milp: bool = False,
        complete: bool = False,
        terminate_on_failure: bool = True,
        partial_milp: int = 0,
        max_milp_neurons: int = 30,
        approx_k: bool = True,
    ) -> tuple[Any, ...]:
        """Returns (dominant class or -1, nn, nlb, nub, failed labels, counterexample).

        With `output_constraints` the first is whether they were proved. With `testing` the last
        two give way to the name and shape of each layer.
        """
        given = Box.exact(np.ravel(specLB), np.ravel(specUB))
        sides = (lexpr_weights, lexpr_cst, lexpr_dim), (uexpr_weights, uexpr_cst, uexpr_dim)
        region: Box | PlanesSet
        if expr_size or spatial_constraints or any(one is not None for one in sides[0] + sides[1]):
            region = planes_set(given, self._order, *sides, expr_size, spatial_constraints)
        else:
            regions.check_sizes(self._model, given.lower.size, self._model.outputs, "the box")
            region = given[self._order]
        settings = replace(
            _settings(domain, use_default_heuristic),
            complete=bool(complete),
            timeout=timeout_final_milp if complete else timeout_final_lp,
        )
        nn = SimpleNamespace(specLB=given.lower, specUB=given.upper)
        asked = output_constraints, label, prop
        *found, failed, point = self._analyse(region, nn, settings, *asked)
        if testing:
            layers = zip(nn.layertypes, found[2], strict=True)
            return *found, [(name, [len(bounds)]) for name, bounds in layers]
        return *found, None if terminate_on_failure else failed or None, point

    @default_environment()
    def analyze_zonotope(
        self,
        zonotope: ArrayLike,
        domain: str,
        timeout_lp: float,
        timeout_milp: float,
        use_default_heuristic: bool,
        output_constraints: Constraints | None = None,
        testing: bool = False,
        prop: int = -1,
    ) -> tuple[Any, ...]:
        """As `analyze_box`. Each row of `zonotope` is an input's centre, then its coefficients."""
        table = np.array(zonotope, dtype=np.float64)
        if table.ndim != 2 or not table.size or not np.isfinite(table).all():
            raise InputError("a zonotope is a matrix of finite numbers, with a row for each input")
        regions.check_sizes(self._model, len(table), self._model.outputs, "the zonotope")
        rows = table[self._order]
        region = Zonotope(rows[:, 0], rows[:, 1:], np.zeros(len(rows)))
        settings, nn = _settings(domain, use_default_heuristic), SimpleNamespace(zonotope=table)
        return self._analyse(region, nn, settings, output_constraints, -1, prop)

    def _analyse(
        self,
        region: Box | Zonotope | PlanesSet,
        nn: SimpleNamespace,
        settings: Settings,
        constraints: Constraints | None,
        label: int,
        target: int,
    ) -> tuple[Any, ...]:
        model, failed = self._model, []

        def decide(wanted: Property) -> Result:
            if isinstance(region, PlanesSet):
                return verify_planes(model, region, wanted, settings)
            return regions.verify_case(model, Case(region, wanted), settings)

        if constraints is not None:
            result = decide(_property(constraints, model.outputs))
            answer: int = result.verdict == "verified"
        else:
            middle = centre(region) if isinstance(region, PlanesSet) else region
            label = regions.centre_class(model, middle) if label == -1 else label
            result = decide(
                Property.label_wins(label, model.outputs, None if target == -1 else target)
            )
            others = rivals(label, model.outputs).tolist() if target == -1 else [target]
            answer = int(label) if result.verdict == "verified" else -1
            failed = [others[clause] for clause in result.unproved] if answer == -1 else []

        layers = layer_bounds(
            model, region.region if isinstance(region, PlanesSet) else region, settings
        )[1:]
        nn.layertypes, nn.numlayer = [layer.name for layer in layers], len(layers)
        nlb = [layer.lower.tolist() for layer in layers]
        nub = [layer.upper.tolist() for layer in layers]
        point = result.counterexample
        listed = None if point is None else point[np.argsort(self._order)].tolist()
        return answer, nn, nlb, nub, failed, listed


def _settings(domain: Any, use_default_heuristic: bool) -> Settings:
    return Settings(domain=domain, use_default_heuristic=bool(use_default_heuristic))


def _property(constraints: Constraints, outputs: int) -> Property:
    def condition(first: int, second: int, number: float) -> tuple[ArrayLike, float]:
        if not (0 <= first < outputs and -1 <= second < outputs):
            raise InputError(
                f"the constraint {(first, second, number)} names no output in 0 to {outputs - 1}"
            )
        row = np.zeros(outputs)
        if second == -1:
            row[first] = -1
            return row, float(number)
        row[first] += 1
        row[second] -= 1
        return row, -float(number)

    return conditions([[condition(*atom) for atom in clause] for clause in constraints], outputs)
