"""The arguments with which upstream's `ERAN.analyze_box` bounds inputs by expressions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.geometric.planes import Planes, PlanesSet
from eran_driver.model import Model
from eran_driver.specs.form import Box, Property
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import scheduled
from eran_driver.verify.settings import Settings


def _numbers(values: object, name: str, count: int | None = None) -> Floats:
    try:
        array = np.ravel(np.asarray(values, np.float64))
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers") from None
    if not np.isfinite(array).all() or count not in (None, array.size):
        raise InputError(f"{name} needs {count or 'only'} finite numbers")
    return array


def _places(values: object, name: str, limit: int, count: int | None = None) -> Indices:
    array = _numbers(values, name, count)
    if not ((array >= 0) & (array < limit) & (array == np.rint(array))).all():
        raise InputError(f"{name} needs whole numbers from 0 to {limit - 1}")
    return array.astype(np.intp)


def planes_set(
    box: Box,
    order: Indices,
    lower: tuple[object, object, object],
    upper: tuple[object, object, object],
    width: int,
    spatial: Mapping[str, Any] | None,
) -> PlanesSet:
    """The box has the pixels and then the parameters. `order` is the pixel of each input.

    Each side is the weights, the constants and the dimensions of an expression for each entry.
    """
    size, pixels = len(box.lower), len(order)
    if size < pixels or width < 1:
        raise InputError(
            f"with expressions, the box needs {pixels} inputs and then the parameters, and "
            "expr_size the number of terms in each"
        )
    weights, constants, dims = [], [], []
    for name, given in (("lexpr", lower), ("uexpr", upper)):
        weights.append(_numbers(given[0], f"{name}_weights", size * width).reshape(size, width))
        constants.append(_numbers(given[1], f"{name}_cst", size))
        dims.append(_places(given[2], f"{name}_dim", size, size * width).reshape(size, width))
    slopes, columns = np.array(weights), dims[0]
    if (dims[0] != dims[1]).any():
        none = np.zeros_like(weights[0])
        slopes = np.array([np.hstack([weights[0], none]), np.hstack([none, weights[1]])])
        columns = np.hstack(dims)

    links, gamma = np.empty((0, 2), np.intp), math.inf
    if spatial:
        links, gamma = _links(spatial, dims[1][:pixels])
    used, ends = np.unique(columns[:pixels]), np.array([box.lower, box.upper])
    parts = np.array(constants)[:, order], slopes[:, order], np.searchsorted(used, columns[order])
    planes = Planes(ends[:, order], ends[:, used], *parts, np.searchsorted(used, links), gamma)
    return PlanesSet(planes, "the expressions")


def _links(spatial: Mapping[str, Any], flows: Indices) -> tuple[Indices, float]:
    """Each pair of pixels ties their first terms together, and their second."""
    if not {"gamma", "indices", "neighbors"} <= set(spatial) or flows.shape[1] != 2:
        raise InputError("spatial_constraints needs gamma, indices and neighbors, and expr_size 2")
    if not (gamma := float(spatial["gamma"])) >= 0:
        raise InputError(f"gamma is {gamma}, but must be 0 or more")
    first = _places(spatial["indices"], "indices", len(flows))
    second = _places(spatial["neighbors"], "neighbors", len(flows), len(first))
    return np.stack([flows[first].ravel(), flows[second].ravel()], axis=1), gamma


def centre(inputs: PlanesSet) -> Box:
    point = inputs.region.place(np.mean(inputs.reach(), axis=0)[None])[0]
    return Box.exact(point, point)


def verify_planes(model: Model, inputs: PlanesSet, wanted: Property, settings: Settings) -> Result:
    def work(job: Job, chunk: range) -> list[Result]:
        queries = Queries(job, [inputs], wanted[None])
        for _ in queries.stages(long_attack=False):
            pass
        return queries.results(chunk)

    (result,) = scheduled(model, settings, 1, work)
    return result
