"""The engine's regions of images, against the oracle and with no tolerance."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph, images
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options
from elina_ext.images import Frame
from tests.engine.variants import VARIANTS
from tests.geometric import oracle
from tests.geometric.oracle import rational

TRANSFORMS = [
    {"Rotation": [(-10, 10)]},
    {"Rotation": [(0.3, 0.31)]},
    {"Rotation": [(-180, 180)]},
    {"Rotation": [(89, 91)]},
    {"Rotation": [(999_990, 1_000_000)]},
    {"Rotation": [(33, 33)]},
    {"Scale": [(0.7, 1.3)]},
    {"Scale": [(-1, 1000)]},
    {"Shear": [(-0.4, 0.25)]},
    {"Translation": [(-2, 3), (-0.5, 0.5)]},
    {"Translation": [(-40, 40), (1e-300, 2e-300)]},
    {"Translation1d": [(-2, 2)]},
    {"Brightness": [(0.5, 1.5), (-0.2, 0.2)]},
    {"Brightness": [(-1.5, 0.5), (0.2, 0.9)]},
    {"Scale": [(0.95, 1.05)], "Rotation": [(-5, 5)], "Brightness": [(0.9, 1.1), (-0.01, 0.01)]},
    {"Shear": [(0.1, 0.2)], "Translation": [(1, 1.2), (-1, -0.9)], "Rotation": [(20, 23)]},
    {"Rotation": [(20, 21)], "Translation1d": [(0.9, 1)], "Shear": [(0.1, 0.11)]},
]
GRIDS = [(5, 6, 1), (4, 3, 2), (7, 7, 1)]


def laid(image, planar):
    return (image.transpose(2, 0, 1) if planar else image).ravel()


def picture(rng, grid):
    """With flat patches, as a digit has."""
    return rng.random(grid) * (rng.random(grid) < 0.7)


def least_of(region, rows, **options):
    network = Network([graph.Input((1, 1, region.inputs))])
    asked = Clauses.of_matrix(rows[None], None)
    return network.bound_regions([region], asked, Options(**options)).margins[0]


class Claims:
    """All that the engine says of a region."""

    def __init__(self, region, rng):
        self.box = rational(region.enclosure())
        sides = (images.input_planes(region, above=side) for side in (False, True))
        self.planes = [(rational(slopes), rational(constants)) for slopes, constants in sides]
        rows = rng.normal(size=(6, region.inputs)) * (rng.random((6, region.inputs)) < 0.6)
        self.rows = rational(rows)
        self.least = rational(np.max([least_of(region, rows, **one) for one in VARIANTS], axis=0))

    def check(self, point, inputs):
        point = rational(point)
        below, above = (slopes @ point + constants for slopes, constants in self.planes)
        assert (self.box[0] <= inputs).all() and (inputs <= self.box[1]).all()
        assert (below <= inputs).all() and (inputs <= above).all()
        assert (self.least <= self.rows @ inputs).all()


def awkward_parameters(grid, steps, ends, rng):
    yield from itertools.islice(itertools.product(*zip(*ends, strict=True)), 0, None, len(ends[0]))
    yield from (ends[1], ends[0] / 2 + ends[1] / 2, *rng.uniform(*ends, (4, len(ends[0]))))
    for parameter in range(len(ends[0])):
        yield from oracle.crossings(grid, steps, ends, parameter, rng.uniform(*ends), rng)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("number", range(len(TRANSFORMS)))
def test_a_region_and_its_parts_hold_every_transformed_image(number, noise):
    rng, grid, planar = np.random.default_rng(number), GRIDS[number % 3], number % 2 == 1
    steps, image = list(TRANSFORMS[number]), picture(rng, grid)
    ends = np.concatenate(list(TRANSFORMS[number].values()), dtype=float).T
    box = np.clip([image - noise, image + noise], 0, 1)
    source = [laid(end, planar) for end in box]
    whole = images.transformed(Frame(grid, planar), source, steps, ends, noisy=noise > 0)
    narrow = ends[0] + (ends[1] - ends[0]) * np.array([[0.61], [0.613]])
    part = whole.part(*(np.hstack([narrow, source]) if noise else narrow))

    for region, own in ((whole, ends), (part, narrow)):
        claims = Claims(region, rng)
        for parameters in awkward_parameters(grid, steps, own, rng):
            given = np.where(rng.random(grid) < rng.choice([0, 0.5, 1]), *box)
            point = np.append(parameters, laid(given, planar) if noise else [])
            true = laid(oracle.transformed(given, steps, parameters), planar)
            claims.check(point, true)
            assert np.allclose(region.place([point])[0], true.astype(float), atol=1e-9)


@pytest.mark.parametrize("contrast", [2e-323, 1e-320])
def test_slopes_that_underflow_are_paid_for(contrast):
    rng, grid, steps = np.random.default_rng(0), GRIDS[0], ["Rotation", "Brightness"]
    image, ends = picture(rng, grid), np.array([(-30, 30), (contrast, contrast), (0, 0)]).T
    region = images.transformed(Frame(grid), [image.ravel()] * 2, steps, ends)
    rows = np.vstack([np.eye(image.size), -np.eye(image.size)]) * 2.0**900

    least = rational(least_of(region, rows, precision="float64"))

    for parameters in awkward_parameters(grid, steps, ends, rng):
        true = oracle.transformed(image, steps, parameters).ravel()
        assert (least <= rational(rows) @ true).all()


@pytest.mark.parametrize("step, middle", [("Rotation", 7), ("Scale", 1.1), ("Shear", 0.13)])
def test_the_gap_between_planes_shrinks_with_the_square_of_the_range(step, middle):
    image = np.random.default_rng(0).random(64)

    def gap(radius):
        ends = [middle * (1 - radius)], [middle * (1 + radius)]
        region = images.transformed(Frame((8, 8, 1)), (image, image), [step], ends)
        (a, b), (c, d) = (images.input_planes(region, above=side) for side in (False, True))
        return np.median((c - a)[:, 0] * middle + d - b)

    assert gap(1e-3) < gap(1e-2) / 50 + 1e-9 and gap(0) < 1e-11


@pytest.mark.parametrize("noisy", [False, True])
def test_gradients_pass_through_a_transformation(noisy):
    rng, steps = np.random.default_rng(1), ["Rotation", "Translation", "Scale", "Brightness"]
    image, start = rng.uniform(0.2, 0.7, 40), np.array([11, 0.3, -0.4, 1.07, 0.9, 0.05])
    source, ranges = (image - 0.01, image + 0.01), (start - 0.01, start + 0.01)
    region = images.transformed(Frame((4, 5, 2)), source, steps, ranges, noisy=noisy)
    point, row = np.append(start, image)[: region.dimension], rng.normal(size=40)

    moves = 1e-7 * np.eye(len(point))
    slopes = (region.place(point + moves) - region.place(point - moves)) @ row / 2e-7

    assert np.allclose(region.chain([point], [row])[0], slopes, atol=1e-5)


def within(flows, norm, delta, gamma):
    """Exactly."""
    field = rational(flows)
    x, y = abs(field[..., 0]), abs(field[..., 1])
    size = {"inf": np.maximum(x, y) ** 2, "1": (x + y) ** 2, "2": x * x + y * y}[norm]
    steps = [abs(np.diff(field, axis=axis)).max() for axis in (0, 1)]
    return size.max() <= mpq(delta) ** 2 and max(steps) <= gamma


def climbed(region, row, start):
    """Flows that make a row small."""
    point = start
    for rate in np.geomspace(1, 0.003, 60) * region.coordinates()[1][0]:
        point = region.project(point - rate * np.sign(region.chain(point, [row])))
    return point[0] * (1 - 2.0**-40)


@pytest.mark.parametrize("norm", images.NORMS)
@pytest.mark.parametrize(
    "delta, gamma", [(0, np.inf), (0.3, np.inf), (0.3, 0.05), (1, 0), (2.5, 0.7), (8, np.inf)]
)
def test_a_region_holds_every_deformed_image(norm, delta, gamma):
    rng = np.random.default_rng(int(10 * delta))
    grid, planar = [(4, 5, 1), (3, 4, 2)][norm != "1"], delta > 1
    image = picture(rng, grid)
    region = images.deformed(Frame(grid, planar), [laid(image, planar)] * 2, norm, delta, gamma)
    claims, size = Claims(region, rng), region.dimension
    starts = np.vstack([rng.normal(size=(4, size)), np.tile(rng.normal(size=(4, 2)), size // 2)])
    fields = [*region.project(9 * starts) * (1 - 2.0**-40), np.tile([0, -delta], size // 2)]
    fields += [climbed(region, row.astype(float), starts[:1] / 99) for row in claims.rows]

    for flows in fields:
        assert within(flows.reshape(*grid[:2], 2), norm, delta, gamma)
        true = laid(oracle.deformed(image, flows), planar)
        claims.check(flows, true)
        lower, upper = rational(region.part(flows, flows).enclosure())
        assert (lower <= true).all() and (true <= upper).all() and (upper - lower).max() < 1e-12
        assert np.allclose(region.place([flows])[0], true.astype(float), atol=1e-12)


@pytest.mark.parametrize("norm", images.NORMS)
@pytest.mark.parametrize("delta", [0.1, 0.9, 1.6])
def test_the_box_of_a_deformation_is_nearly_reached_and_never_left(norm, delta):
    image = np.random.default_rng(3).random(30)
    region = images.deformed(Frame((5, 6, 1)), (image, image), norm, delta)
    angles = np.linspace(0, 2 * np.pi, 2001)
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    outline *= delta / np.linalg.norm(outline, float(norm), axis=1, keepdims=True)
    nodes = region.project(np.tile(list(itertools.product((-1, 0, 1), repeat=2)), 30))
    values = region.place(np.vstack([np.tile(outline, 30), nodes]))
    lower, upper = region.enclosure()

    assert np.abs([values.min(axis=0) - lower, values.max(axis=0) - upper]).max() < 0.006 * delta
    for pixel in range(30):
        for flow in outline[[values[:2001, pixel].argmin(), values[:2001, pixel].argmax()]]:
            row, column = rational(divmod(pixel, 6)) + rational(flow[::-1] * (1 - 2.0**-50))
            (true,) = oracle.interpolate(rational(image).reshape(5, 6, 1), row, column, repeat=True)
            assert mpq(lower[pixel]) <= true <= mpq(upper[pixel])


@pytest.mark.parametrize("norm", images.NORMS)
def test_gamma_tightens_rows_nearly_to_what_an_attack_reaches(norm):
    rng = np.random.default_rng(5)
    image = np.add.outer(np.sin(np.arange(8) / 2), np.cos(np.arange(8) / 3)).ravel()
    rows, frame = rng.normal(size=(8, 64)), Frame((8, 8, 1))
    free, smooth = (images.deformed(frame, (image, image), norm, 0.2, g) for g in (np.inf, 0.03))
    start = np.zeros((1, 128))
    reached = [row @ smooth.place([climbed(smooth, row, start)])[0] for row in rows]

    loose, tight, met = (
        (rows @ image - least).sum()
        for least in (least_of(free, rows), least_of(smooth, rows), reached)
    )

    assert met < tight < 0.6 * loose and tight < 2 * met


@pytest.mark.parametrize("gamma", [np.inf, 0.25])
def test_given_planes_hold_at_each_vertex(gamma):
    rng = np.random.default_rng(7)
    columns, links = rng.integers(3, size=(9, 2)), [(0, 1), (1, 2)] if gamma < np.inf else []
    constants, slopes = rng.normal(size=9), rng.normal(size=(9, 2))
    planes = (constants - 0.125, slopes), (constants + 0.125, slopes)
    wide, ranges = (np.full(9, -99), np.full(9, 99)), (np.full(3, -0.5), np.full(3, 1.0))
    region = images.between(wide, ranges, columns, *planes, links, gamma)
    claims, least = Claims(region, rng), np.inf

    for point in map(np.array, itertools.product(np.arange(-0.5, 1.1, 0.25), repeat=3)):
        if np.abs(np.diff(point)).max() <= gamma:
            ends = [
                rational(c) + (rational(slopes) * rational(point)[columns]).sum(1)
                for c, _ in planes
            ]
            worst = np.where(claims.rows > 0, *ends)
            claims.check(point, worst[0])
            least = np.minimum(least, (claims.rows * worst).sum(axis=1))

    assert (claims.least <= least).all()
    assert (least - claims.least).max() < (1e-6 if gamma == np.inf else 0.3)


def test_the_makers_refuse_what_is_out_of_range():
    frame, image = Frame((2, 2, 1)), (np.zeros(4), np.ones(4))
    for make in (
        lambda: images.transformed(frame, image, ["Rotation"], ([1], [0])),
        lambda: images.transformed(frame, image, ["Scale"], ([0], [2e6])),
        lambda: images.transformed(frame, image, ["Shear"] * 13, np.zeros((2, 13))),
        lambda: images.transformed(frame, image[::-1], ["Shear"], ([0], [0])),
        lambda: images.deformed(frame, image, "2", 8.1),
        lambda: images.deformed(frame, image, "2", np.nan),
        lambda: images.deformed(frame, image, "2", 1, -1),
        lambda: images.between(image, ([0], [1]), [[1]] * 4, *[(np.zeros(4), np.ones((4, 1)))] * 2),
    ):
        with pytest.raises(ValueError, match="out of range"):
            make()
