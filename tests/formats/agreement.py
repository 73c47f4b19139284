import numpy as np

from elina_ext.core import Options


def assert_agrees(model, function, shape):
    """The model computes `function`, and its bounds on a box hold the outputs tightly."""
    random = np.random.default_rng(0)
    centre = random.normal(0, 2, (1, *shape))
    near = centre + random.uniform(-0.01, 0.01, (3, *shape))
    points = np.concatenate([near, random.normal(0, 3, (3, *shape))]).astype(np.float32)
    wanted = np.array([np.ravel(function(point[None])) for point in points])
    found = model.network.evaluate(points.reshape(6, -1), Options(precision="float64"))
    box = centre.reshape(1, -1) - 0.0101, centre.reshape(1, -1) + 0.0101
    bounds = model.network.bound(*box, options=Options(float32_runtime=True))
    assert np.all(bounds.lower <= found[:3]) and np.all(found[:3] <= bounds.upper)
    assert np.median(bounds.upper - bounds.lower) < 1 + np.abs(found).max()
    if model.tail is not None:
        found = model.tail.apply(found)
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).max())
