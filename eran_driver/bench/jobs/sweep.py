"""One point of a sweep: a batch of samples, at one radius and with one method."""

import time
from typing import Any

from eran_driver.bench.jobs.subject import decimal, letters, open_subject, verifier_settings
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import Answer
from eran_driver.verify.robustness import verify_samples


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    model, asked = open_subject(settings, sources)
    samples = asked.samples
    start, radius = time.monotonic(), decimal(settings["epsilon"])
    verdicts = letters(verify_samples(model, asked, radius, verifier_settings(settings)))
    seconds, figures = time.monotonic() - start, {}
    if model.runtime is not None and asked.tolerance is None:
        predicted = asked.claim(model).predicted(model.runtime(samples.points()))
        figures["runtime_correct"] = float((predicted == samples.labels).sum())
    notes = list(model.notes)
    if model.own_normalisation is not None and settings.keys() & {"mean", "std"}:
        notes.append("the graph normalises its own input, so mean and std are ignored")
    return [Answer(verdicts, seconds, figures, "; ".join(notes))]
