"""The fits of one bootstrap: how many can run at once, their radius, and their solutions."""

import math
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from eran_driver.bootstrap import held_out, solver
from eran_driver.bootstrap.checkpoints import Arrays, Checkpoints
from eran_driver.bootstrap.features import feature_shape
from eran_driver.bootstrap.images import Images, memory_limit, require_memory
from eran_driver.bootstrap.photos import Photos
from eran_driver.bootstrap.settings import Settings
from eran_driver.bootstrap.solver import Floats, Labels
from eran_driver.verify.settings import cpu_count

_PARTS = ("weights", "gaps", "steps")


def plan(settings: Settings, grid: tuple[int, ...], images: Images | Photos, classes: int) -> int:
    """How many replicates to solve at once, for maps of shape `grid`. Refuses too large a job."""
    positions, components = feature_shape(settings, grid)
    features, weights = (4 * positions * components * count for count in (len(images), classes))
    needed = getattr(images, "nbytes", 0) + features + 2 * weights * (settings.replicates + 1)
    needed += 32 * components**2 * (settings.scaling == "whitened")
    if settings.kernel != "linear":
        patch = settings.patch_size**2 * grid[2]
        needed += 32 * patch * (patch + 20_000) + 8 * math.prod(grid[:2]) * (patch + components)
        needed += 32 * components**2 * (settings.kernel == "nystroem")
    solving = 16 * weights + 64 * classes * len(images)
    if settings.radius == "auto":
        solving += features * 4 // 5  # All but one fold, as a copy.
    elif settings.replicates:
        solving += features * 2 // 3  # A resample holds 63% of the examples, as a copy.
    require_memory(
        needed + solving,
        "lower the number of training images, components or replicates, or raise pool",
    )
    return max(1, min(settings.workers or cpu_count(), (memory_limit() - needed) // solving // 2))


def radius_for(
    settings: Settings,
    features: Floats,
    targets: Labels,
    classes: int,
    root: Path | None,
    progress: Callable[[str, int, int], None],
) -> tuple[float, float]:
    """The radius, and the CPU seconds that choosing it took."""
    if settings.radius != "auto":
        return settings.radius, 0.0
    most, limit = len(held_out.RADII), settings.max_steps

    def choose() -> Arrays:
        random = np.random.default_rng([settings.seed, 5])
        radius = held_out.best_radius(
            features, targets, classes, limit, random, lambda done: progress("radius", done, most)
        )
        return {"radius": np.array(radius)}

    piece = Checkpoints(root, features, targets, settings.seed, limit).get(
        "radius", choose, ["radius"]
    )
    progress("radius", most, most)
    return float(piece["radius"]), float(piece["seconds"])


def solutions(
    settings: Settings,
    features: Floats,
    targets: Labels,
    classes: int,
    root: Path | None,
    workers: int,
) -> Generator[Arrays, None, None]:
    """The fit to all the data, and then each replicate, which depends on no other replicate."""
    radius, gap, limit = cast(float, settings.radius), settings.gap, settings.max_steps
    kept = Checkpoints(root, features, targets, radius, gap, limit)
    abandoned = threading.Event()
    zero = np.zeros((len(features), classes, features.shape[2]), np.float32)

    def timed(solve: Callable[[], solver.Solution]) -> Arrays:
        started = time.thread_time()
        found = solve()
        return {
            "weights": found.weights,
            "gaps": np.array(found.gap),
            "steps": np.array(found.steps),
            "seconds": np.array(time.thread_time() - started),
        }

    whole = partial(solver.solve_whole, zero, features, targets, radius, gap, limit)
    first = kept.get("fit", lambda: timed(whole), _PARTS)
    yield first

    def solve(index: int) -> solver.Solution:
        random, size = np.random.default_rng([settings.seed, 1, index]), len(targets)
        if settings.recipe == "few_step":
            return solver.few_steps(first["weights"], features, targets, radius, random)
        draws = np.bincount(random.integers(size, size=size), minlength=size)
        start = first["weights"] if settings.recipe == "warm" else zero
        return solver.Problem(features, targets, radius, draws).solve(start, gap, limit, abandoned)

    def replicate(index: int) -> Arrays:
        name = f"{settings.recipe}-{settings.seed}-{index}"
        return kept.get(name, lambda: timed(partial(solve, index)), _PARTS)

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(replicate, range(settings.replicates))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
