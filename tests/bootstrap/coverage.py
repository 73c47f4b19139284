"""Coverage of known probabilities.

`python -m tests.bootstrap.coverage` prints the docs' figures.
"""

import numpy as np

from eran_driver.bootstrap import CCNN

TRUTH = np.random.default_rng(0).normal(0, 0.5, (6, 3))
POINTS = np.random.default_rng(1).normal(size=(50, 6))


def probabilities(points):
    odds = np.exp(points @ TRUTH + [0.5, 0, -0.5])
    return odds / odds.sum(axis=1, keepdims=True)


def measure(size, data_sets, **settings):
    """The coverage, its standard error, and the mean length of 95% intervals."""
    settings = {"kernel": "linear", "radius": 20, "gap": 0.01, "workers": 1} | settings
    covered, lengths, truth = [], [], probabilities(POINTS)
    for seed in range(data_sets):
        random = np.random.default_rng([size, seed])
        points = random.normal(size=(size, 6))
        labels = random.multinomial(1, probabilities(points)).argmax(axis=1)
        lower, upper = CCNN(seed=seed, **settings).fit(points, labels).predict_interval(POINTS)
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
        lengths.append(np.mean(upper - lower))
    return np.mean(covered), np.std(covered, ddof=1) / data_sets**0.5, np.mean(lengths)


if __name__ == "__main__":
    for size, data_sets, settings in [
        (200, 30, {}),
        (2000, 30, {}),
        (20_000, 8, {}),
        (2000, 5, {"radius": 4}),
        (200, 5, {"recipe": "few_step"}),
        (20_000, 5, {"recipe": "few_step"}),
    ]:
        figures = measure(size, data_sets, gap=1e-3, **settings)
        print(size, data_sets, settings, "{:.1%} ± {:.1%}, {:.4f}".format(*figures), flush=True)
