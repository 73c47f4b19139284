"""The queries of the Python API and of a sweep, with a certificate for each."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from eran_driver.certify.checking import examine
from eran_driver.certify.scope import refuse_options, refuse_version
from eran_driver.certify.statement import Statement, of_question, of_vnnlib
from eran_driver.certify.subject import Subject
from eran_driver.certify.writer import Writer
from eran_driver.compose.query import read_query
from eran_driver.model import Model, Normalisation
from eran_driver.samples.regions import Radius
from eran_driver.specs.form import Box, Case, Property
from eran_driver.verify import regions
from eran_driver.verify.result import Result
from eran_driver.verify.robustness import Neighbourhoods, verify_samples
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import Settings

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Certifier:
    subject: Subject

    @classmethod
    def of_earlier(
        cls, source: object, plain: Model, rule: Normalisation, chosen: Mapping[str, object]
    ) -> "Certifier":
        """`chosen` holds the keywords with which the source was loaded."""
        refuse_options(chosen)
        return cls(Subject.of_earlier(source, plain, rule))

    def refuse(self, **keywords: object) -> None:
        refuse_options(keywords)

    def box(self, box: Box, wanted: int | Property, settings: Settings, folder: Folder) -> Result:
        model = self.subject.model
        claim = Property.label_wins(wanted, model.outputs) if isinstance(wanted, int) else wanted
        stated = of_question(lambda: (box, claim))
        writer = Writer(self.subject, folder, settings, stated)
        if isinstance(wanted, int):
            return writer.certify(regions.verify_class(model, box, wanted, settings), stated)
        return writer.certify(regions.verify_case(model, Case(box, claim), settings), stated)

    def vnnlib(self, path: Folder, settings: Settings, folder: Folder) -> Result:
        started = time.monotonic()
        refuse_version(path)
        (model, asked), stated = read_query(os.fspath(path), self.subject.model), of_vnnlib(path)
        writer, spent = Writer(self.subject, folder, settings, stated), time.monotonic() - started
        return writer.certify(regions.verify_specification(model, asked, settings, spent), stated)

    def stated(
        self, asked: Neighbourhoods, radius: Radius | Sequence[Radius]
    ) -> Callable[[int], Statement]:
        """For the index of each sample."""
        question = partial(asked.question, self.subject.model, radius)
        return lambda index: of_question(partial(question, index - asked.samples.first))

    def examine(self, statement: Statement, folder: Folder, index: int) -> str:
        return str(examine(self.subject.network, statement, folder, index))

    def samples(
        self,
        asked: Neighbourhoods,
        radius: Radius | Sequence[Radius],
        settings: Settings,
        folder: Folder,
    ) -> Results:
        found = verify_samples(self.subject.model, asked, radius, settings)
        stated = self.stated(asked, radius)
        first = stated(asked.samples.first) if len(asked.samples) else None
        return Writer(self.subject, folder, settings, first, asked.reach(radius)).each(
            found, stated
        )
