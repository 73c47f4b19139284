import math
from fractions import Fraction

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.samples.regions import around, quantise
from eran_driver.samples.samples import Samples
from eran_driver.specs.numbers import enclose_all

LEVELS = np.arange(256, dtype=np.uint8).reshape(2, 128)
PIXELS = [[Fraction(int(level), 255) for level in row] for row in LEVELS]
RADII = ["0", "0.015", "0.2", "0.25", "1e-20", "1e-330", "3"]


def samples_of(values, *, pixels=False, clipped=False, decimal=False):
    values = np.asarray(values)
    return Samples(values, np.zeros(len(values), int), values.shape[1:], pixels, clipped, decimal)


def assert_encloses(box, centres, radii, clip):
    """Outer ends lie outside the true ones and inner ends inside, by a few roundings at most."""
    radii = np.broadcast_to(np.array(radii, dtype=object), box.lower.shape)
    for place, centre in np.ndenumerate(np.array(centres, dtype=object)):
        low, high = centre - radii[place], centre + radii[place]
        budget = (abs(centre) + radii[place]) / 2**48 + Fraction(1, 10**320)
        if clip:
            low, high = max(low, 0), min(high, 1)
        ends = box.lower, box.inner_lower, box.inner_upper, box.upper
        lower, inner_lower, inner_upper, upper = (Fraction(end[place]) for end in ends)
        assert low - budget <= lower <= low <= inner_lower <= low + budget
        assert high - budget <= inner_upper <= high <= upper <= high + budget


@pytest.mark.parametrize("radius", list(map(Fraction, RADII)), ids=RADII)
@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize("kind", [np.uint8, np.float32])
def test_the_region_around_every_pixel_level(radius, clip, kind):
    box = around(samples_of(LEVELS.astype(kind), pixels=True, clipped=clip), radius)
    assert_encloses(box, PIXELS, radius, clip)


def test_each_sample_may_have_its_own_radius():
    radii = [Fraction("0.1"), 0.3]
    box = around(samples_of(LEVELS, pixels=True, clipped=True), radii)
    assert_encloses(box, PIXELS, [[Fraction(radius)] for radius in radii], clip=True)


@pytest.mark.parametrize("factors", [["0.3081"], ["0.2023", "0.1994"] * 64])
def test_a_radius_in_normalised_units_is_scaled_and_not_clipped(factors):
    samples = samples_of(LEVELS, pixels=True, clipped=True)
    box = around(samples, Fraction("0.1"), clip=False, scale=list(map(float, factors)))
    assert_encloses(box, PIXELS, [Fraction(factor) / 10 for factor in factors], clip=False)


@pytest.mark.parametrize("radius", list(map(Fraction, RADII)), ids=RADII)
def test_the_region_around_floats_and_around_decimals(radius):
    texts = [["0.1", "-0.2", "0", "1e300", "-1e-310", "0.015", "123456.789", "1e-400"]]
    floats = [list(map(float, texts[0]))]
    for decimal, centres in ((False, floats), (True, texts)):
        box = around(samples_of(floats, decimal=decimal), radius)
        assert_encloses(box, [list(map(Fraction, centres[0]))], radius, clip=False)


def test_floats_that_add_exactly_are_not_widened():
    box = around(samples_of([[0.5, 0.0]]), 0.25)
    assert box.lower.tolist() == box.inner_lower.tolist() == [[0.25, -0.25]]
    assert box.upper.tolist() == box.inner_upper.tolist() == [[0.75, 0.25]]


@pytest.mark.parametrize("radius", [-0.1, math.nan, math.inf, [0.1] * 3, 1.7e308])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises(InputError, match="radi"):
        around(samples_of([[1e308], [0.0]]), radius)


@pytest.mark.parametrize(("step", "mean", "std"), [("0.1", "0", "1"), ("0.04", "0.1307", "0.3")])
def test_quantised_ends_are_the_true_levels_but_at_ties(step, mean, std):
    radius = Fraction("0.05")
    box = around(samples_of(LEVELS, pixels=True), radius)
    levels = quantise(box, Fraction(step), float(mean), float(std))
    for place, centre in np.ndenumerate(np.array(PIXELS)):
        for end, below, above in (
            (centre - radius, levels.lower, levels.inner_lower),
            (centre + radius, levels.inner_upper, levels.upper),
        ):
            true = (end - Fraction(mean)) / Fraction(std) / Fraction(step)
            assert below[place] <= round(true) <= above[place]
            assert above[place] - below[place] == (true.denominator == 2)
    with pytest.raises(InputError, match="positive"):
        quantise(box, 0)


@pytest.mark.parametrize("radius", ["1", "0", "0.3"])
@pytest.mark.parametrize("clip", [True, False])
def test_each_input_may_have_its_own_radius(radius, clip):
    weights = list(map(Fraction, [*RADII, "2/255"] * 19))[:128]
    enclosed = enclose_all([weight.as_integer_ratio() for weight in weights])
    box = around(samples_of(LEVELS, pixels=True, clipped=clip), Fraction(radius), weights=enclosed)
    assert_encloses(box, PIXELS, [weight * Fraction(radius) for weight in weights], clip)
    assert box.lower[0, 0] == box.upper[0, 0] == 0
