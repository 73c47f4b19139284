"""The joint proof against separate ones, and against an attack.

`python -m tests.bootstrap.proof_check MODEL IDX_FOLDER EPSILON...` prints the docs' figures.
"""

import dataclasses
import sys
import time
from fractions import Fraction
from pathlib import Path

import numpy as np

from eran_driver.bootstrap import CCNN, joint
from eran_driver.bootstrap.data import read_split


def alone(model):
    """For each replicate, a network that has its head only."""
    fitted = model._state()
    chosen = (fitted.weights[[0, b]] for b in range(1, len(fitted.weights)))
    return [joint.as_network(dataclasses.replace(fitted, weights=w)).network for w in chosen]


def proved(network, box, labels, classes):
    """[images, replicates]"""
    rows = joint.margin_rows(network.outputs // classes, classes, labels)
    margins = network.bound(box.lower, box.upper, rows, outputs=False).margins
    return (margins > 0).reshape(len(labels), -1, classes - 1).all(axis=2)


def broken(network, box, labels, steps=20):
    """The images on which projected gradient descent, aimed at some class, changes the label."""
    found, unit = np.zeros(len(labels), bool), np.eye(network.outputs)
    lower, upper = box.inner_lower, box.inner_upper
    for shift in range(1, network.outputs):
        rows = unit[labels] - unit[(labels + shift) % network.outputs]
        points = np.random.default_rng(shift).uniform(lower, upper)
        for _ in range(steps):
            outputs, slopes = network.gradient(points, rows)
            found |= outputs.argmax(axis=1) != labels
            points = (points - np.sign(slopes) * (upper - lower) * 2 / steps).clip(lower, upper)
    return found


def main(path, folder, *radii):
    model, test = CCNN.load(path), read_split(Path(folder), "test", count=100)
    singles, together = alone(model), joint.as_network(model._state()).network
    for radius in map(Fraction, radii):
        box, classes = joint.balls(model._state(), test.images, radius), len(model.classes_)
        times = [time.process_time()]
        jointly = proved(together, box, test.labels, classes)
        times.append(time.process_time())
        apart = np.hstack([proved(network, box, test.labels, classes) for network in singles])
        times.append(time.process_time())
        attacked = np.column_stack([broken(network, box, test.labels, 10) for network in singles])
        print(
            f"epsilon {float(radius)}: CPU seconds {np.diff(times).round(2)}, "
            f"pairs proved {jointly.sum()} and {apart.sum()}, "
            f"images at share 0.9 {[int((x.mean(1) > 0.899).sum()) for x in (jointly, apart)]}, "
            f"pairs broken {attacked.sum()}, of them proved {(attacked & jointly).sum()}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
