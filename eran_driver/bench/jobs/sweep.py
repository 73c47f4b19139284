"""One point of a sweep: a batch of samples, at one radius and with one method."""

import time
from functools import partial
from typing import Any

import numpy as np

from eran_driver.bench.jobs.audit import Audit
from eran_driver.bench.jobs.subject import (
    decimal,
    letters,
    open_certifier,
    open_subject,
    verifier_settings,
)
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import VERIFIED, Answer
from eran_driver.verify.robustness import verify_samples


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    model, asked = open_subject(settings, sources)
    samples = asked.samples
    start, radius = time.monotonic(), decimal(settings["epsilon"])
    notes, figures = list(model.notes), dict[str, float]()
    if settings.get("certificates"):
        certifier = open_certifier(settings, sources["netname"], model.inputs)
        with Audit(settings) as audit:
            found = certifier.samples(asked, radius, verifier_settings(settings), audit.folder)
            verdicts, stated = letters(found), certifier.stated(asked, radius)
            for index in (at for at, one in enumerate(verdicts, samples.first) if one == VERIFIED):
                audit.check(index, partial(certifier.examine, stated(index)))
        notes, figures = notes + audit.notes, audit.figures
    else:
        verdicts = letters(verify_samples(model, asked, radius, verifier_settings(settings)))
    seconds = time.monotonic() - start - figures.get("check_s", 0)
    if model.runtime is not None and asked.tolerance is None:
        predicted = asked.claim(model).predicted(model.runtime(samples.points()))
        figures["runtime_correct"] = float(np.sum(predicted == samples.labels))
    if model.own_normalisation is not None and settings.keys() & {"mean", "std"}:
        notes.append("the graph normalises its own input, so mean and std are ignored")
    return [Answer(verdicts, seconds, figures, "; ".join(notes))]
