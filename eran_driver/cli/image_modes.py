"""The modes that transform or deform images: --transform, --geometric and --spatial."""

import itertools
from argparse import Namespace
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from elina_ext.images import Frame
from eran_driver.cli.mode import Mode
from eran_driver.cli.output import Output
from eran_driver.cli.sample_modes import CertifiedRadius, Robustness
from eran_driver.errors import InputError
from eran_driver.geometric.asked import Deformed, Transformed, transformed
from eran_driver.geometric.chunks import ChunkedResult, Made, Source, Stored, verify_chunks
from eran_driver.geometric.config import Config, read_config
from eran_driver.geometric.flows import Flows
from eran_driver.geometric.frames import described, frame_of
from eran_driver.geometric.stored import Folder
from eran_driver.geometric.transform import Transform, parse
from eran_driver.model import Normalisation
from eran_driver.verify import prepare
from eran_driver.verify.radius import certified_radii
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results

_DEEPG_DATA = Path("..", "deepg", "code", "datasets")
_CENTRED = Normalisation((Fraction(1, 2),), (1,))


def choose(flags: Namespace) -> Mode:
    asked = {"--transform": flags.transform is not None, "--geometric": flags.geometric}
    asked["--spatial"] = flags.spatial
    for name in ("vnn_lib_spec", "zonotope", "input_box", "specnumber"):
        asked[f"--{name}"] = getattr(flags, name) is not None
    first, *others = (name for name, given in asked.items() if given)
    if others:
        raise InputError(f"{first} and {others[0]} each give the region; drop one")
    if flags.geometric:
        return Geometric(flags)
    _need_images(flags, first)
    if flags.spatial:
        return LargestDelta(flags) if flags.certified_radius else Spatial(flags)
    return LargestShare(flags) if flags.certified_radius else Transforming(flags)


def _need_images(flags: Namespace, flag: str) -> None:
    if flags.data is None and flags.dataset in (None, "acasxu"):
        raise InputError(
            f"{flag} needs images: give --data, or --dataset mnist, fashion or cifar10"
        )


class _OfImages(Robustness):
    def __init__(self, flags: Namespace, uses: str, unused: str = "") -> None:
        super().__init__(flags)
        self.uses = " ".join({*self.uses.split(), *uses.split()} - set(unused.split()))

    def _frame(self) -> Frame:
        frame = frame_of(self.loaded.plain, self._read, self.flags.dataset)
        self.notes.append(f"The images have {described(frame)}.")
        return frame


class Transforming(_OfImages):
    def __init__(self, flags: Namespace) -> None:
        self._transform = parse(flags.transform, "--transform")
        super().__init__(flags, "transform")
        if flags.certified_radius and flags.feature_radii is not None:
            raise InputError(
                "the noise beside --certified_radius is --epsilon; drop --feature_radii"
            )
        noise = Fraction(flags.epsilon) if flags.certified_radius else None
        self._asked = transformed(self._asked, self._frame(), self._transform, noise)
        self._asked.check(self._model)
        if flags.certified_radius:
            self.notes.append("A radius is a share of each range.")

    def caption(self, result: Result) -> str | None:
        return _caption(self._transform, result)

    def report(self, result: Result, output: Output) -> None:
        super().report(result, output)
        if (caption := self.caption(result)) is not None:
            output.lines(f"img {result.index} is broken by {caption}")

    def close(self, output: Output) -> None:
        super().close(output)
        if self.verdicts["unknown"] and not self.settings.complete:
            self.notes.append("Each range was taken whole; --complete true splits it.")


def _caption(transform: Transform, result: Result) -> str | None:
    if (parameters := result.counterexample_parameters) is None:
        return None
    noisy = len(parameters) > len(transform.ranges)
    return transform.at(parameters.tolist()) + " with noise" * noisy


class LargestShare(Transforming, CertifiedRadius):
    def results(self) -> Results:
        return certified_radii(self._model, self._asked, Fraction(1), self.settings)


class Spatial(_OfImages):
    def __init__(self, flags: Namespace) -> None:
        gamma = flags.gamma if isinstance(flags.gamma, Fraction) else None
        flows = Flows(flags.t_norm, flags.delta, gamma)
        flags.epsfile = flags.feature_radii = None
        super().__init__(flags, "t-norm delta gamma", "epsilon epsfile feature_radii")
        self._asked = Deformed.around(self._asked, frame=self._frame(), flows=flows)
        self._asked.check(self._model)
        self._radius = flows.delta

    def _lines(self, result: Result) -> list[str]:
        assert result.outputs is not None
        image, lines = f"img {result.index}", [f"concrete {result.outputs.tolist()}"]
        if result.verdict == "misclassified":
            labels = f"correct_label {result.label}, classified label {result.predicted}"
            return [*lines, f"{image} not considered, {labels}"]
        bounds = f"nlb {result.lower.tolist()} nub {result.upper.tolist()}"
        lines.append(f"{bounds} adv labels {list(result.unproved) or None}")
        if result.verdict == "verified":
            how = "Verified as Safe" if result.method == "branching" else "verified"
            lines.append(f"{image} {how} {result.label}")
        else:
            lines.append(f"{image} Failed")
        if result.verdict == "unsafe":
            lines.append(f"{image} is broken by a flow")
        return [*lines, f"{result.seconds} seconds"]

    def last_line(self, *, overdue: bool = False) -> str | None:
        return f"analysis precision {self.verdicts['verified']} / {self._correct}"


class LargestDelta(Spatial, CertifiedRadius):
    _lines, last_line = CertifiedRadius._lines, CertifiedRadius.last_line

    def results(self) -> Results:
        return certified_radii(self._model, self._asked, self.flags.delta, self.settings)


class Geometric(_OfImages):
    def __init__(self, flags: Namespace) -> None:
        if (flags.geometric_config is None) == (flags.data_dir is None):
            raise InputError(
                "--geometric takes one of --geometric_config FILE and --data_dir DIR; "
                'with no file, give --transform "Rotation(-10,10)" in its place'
            )
        if flags.certified_radius:
            raise InputError("--certified_radius goes with --transform, and not with --geometric")
        self._config = None if flags.data_dir is not None else read_config(flags.geometric_config)
        _name_images(flags, self._config)
        flags.epsfile = flags.feature_radii = None
        uses = "data_dir num_params" if self._config is None else "geometric_config num_params"
        super().__init__(flags, uses, "epsilon epsfile feature_radii")
        self._centre_mnist()
        self._shares: list[tuple[float, float]] = []
        if self._config is None:
            self._open_folder()
            return
        transform = self._config.transform
        if flags.num_params not in (0, len(transform.ranges)):
            raise InputError(
                f"--num_params is {flags.num_params}, but {transform} has {len(transform.ranges)}"
            )
        self._moved = Transformed.around(self._asked, frame=self._frame(), transform=transform)
        self._moved.check(self._model)

    def _centre_mnist(self) -> None:
        flags, plain = self.flags, self.loaded.plain
        said = flags.mean, flags.std, plain.own_normalisation, plain.declared_normalisation
        if flags.dataset == "mnist" and all(one is None for one in said):
            self.loaded = replace(self.loaded, normalisation=_CENTRED)
            self._model = self.loaded.normalised()
            self.notes.append(
                "As in ERAN, --geometric subtracts 0.5 from MNIST: give --mean 0 for a network "
                "that was trained on pixels in [0, 1]."
            )

    def _open_folder(self) -> None:
        flags, path = self.flags, Path(self.flags.data_dir)
        if flags.quant_step is not None:
            raise InputError("--quant_step does not apply to the regions of --data_dir; drop it")
        order = prepare.input_order(self.loaded.plain, self._read.shape, flags.dataset)
        self._folder = folder = Folder(path, order, flags.num_params)
        rows = range(self.first, self.first + self.total)
        there = len(list(itertools.takewhile(lambda row: folder.find(str(row)), rows)))
        if there < len(rows) and (flags.num_tests is not None or not there):
            raise InputError(
                f"--data_dir {path}: has no {rows[there]}.csv; see --from_test and --num_tests"
            )
        self._asked, self.total = self._asked[:there], there
        if there:
            # A wrong folder is refused before any line is printed.
            all(Stored(folder, self.first).chunks())

    def _source(self, row: int) -> Source:
        if (config := self._config) is None:
            return Stored(self._folder, self.first + row)
        own = config.noise, config.chunks, config.attacks
        return Made(self._model, self._moved[row : row + 1], *own)

    def results(self) -> Results:
        return verify_chunks(self._model, self._asked, self._source, self.settings)

    def caption(self, result: Result) -> str | None:
        return None if self._config is None else _caption(self._config.transform, result)

    def _lines(self, result: Result) -> list[str]:
        assert isinstance(result, ChunkedResult)
        lines = [f"Test {result.index}:", f"Label:  {result.predicted}"]
        accuracy = f"Standard accuracy: {100 * self._correct / self.verdicts.total()} percent"
        if result.verdict == "misclassified":
            skipping = f"Label {result.predicted}, but true label is {result.label}, skipping..."
            return [*lines, skipping, accuracy]
        self._seconds += result.seconds
        self._shares.append((result.box_share, result.planes_share))
        lines.append(accuracy)
        parameters, outputs = result.counterexample_parameters, result.counterexample_outputs
        if parameters is not None and outputs is not None:
            shown = parameters[: self._config and len(self._config.transform.ranges)].tolist()
            lines.append(
                f"counter-example, params:  {shown} , predicted label:  {outputs.argmax()}"
            )
        return [
            *lines,
            f"Verified[box]: {result.box_share == 1}, "
            f"Verified[poly]: {result.verdict == 'verified'}, "
            f"CEX found: {result.verdict == 'unsafe'}",
        ]

    def last_line(self, *, overdue: bool = False) -> str | None:
        total, broken = len(self._shares), self.verdicts["unsafe"]
        counts = {
            "Attacks found": broken,
            "[Box]  Provably robust": sum(box == 1 for box, _ in self._shares),
            "[Poly] Provably robust": self.verdicts["verified"],
            "Empirically robust": total - broken,
        }
        each = 100 / max(total, 1)
        lines = [f"{what}: {n * each:.2f} percent, {n}/{total}" for what, n in counts.items()]
        for at, name in enumerate(("Box", "Poly")):
            share = each * sum(shares[at] for shares in self._shares)
            lines.append(f"[{name}]  Average chunks verified: {share:.2f} percent")
        return "\n".join([*lines, f"Average time:  {self._seconds / max(total, 1)}"])


def _name_images(flags: Namespace, config: Config | None) -> None:
    """Fills in the flags that say which images, from the config and from where DeepG has them."""
    subset = "test" if config is None else config.subset
    if config is not None:
        if flags.dataset is not None and config.dataset not in (None, flags.dataset):
            raise InputError(f"--dataset is {flags.dataset}, but the config's is {config.dataset}")
        if config.dataset != "imagenet":
            flags.dataset = flags.dataset or config.dataset
        if flags.num_tests is None:
            flags.num_tests = config.num_tests
    _need_images(flags, "--geometric")
    theirs = _DEEPG_DATA / f"{flags.dataset}_{subset}.csv"
    if flags.data is None and flags.subset is None:
        if theirs.is_file():
            flags.data = str(theirs)
        elif subset != "test":
            raise InputError(f"{theirs} does not exist; name the config's images with --data")
