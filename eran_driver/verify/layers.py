"""Bounds on the layers of a network, over one region."""

from dataclasses import dataclass

from elina_ext.core import Analysis
from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.model import Model
from eran_driver.specs.form import Box, Zonotope
from eran_driver.verify.enclose import engine_options
from eran_driver.verify.probe import probe
from eran_driver.verify.sets import ZonotopeSet
from eran_driver.verify.settings import Settings, thread_count


@dataclass(frozen=True, eq=False)
class LayerBounds:
    """Bounds on every neuron of one layer."""

    name: str
    lower: Floats
    upper: Floats


def analysis(model: Model, given: Box | Zonotope | Region, settings: Settings) -> Analysis:
    """Its bounds hold at every real point, even where the network truncates an input."""
    if isinstance(given, Box):
        given = Region.box(given.lower, given.upper)
    region = ZonotopeSet(given).region if isinstance(given, Zonotope) else given
    lower, upper = region.enclosure()
    probe(model, lower[None], upper[None])
    return Analysis(model.network, region, options=engine_options(settings, thread_count(settings)))


def layer_bounds(
    model: Model, given: Box | Zonotope | Region, settings: Settings
) -> list[LayerBounds]:
    found = analysis(model, given, settings)
    if settings.domain == "crown_ibp":
        found.bounds()  # Later layers would otherwise rest on the bounds that are asked for.
    layers = [LayerBounds(name, *found.bounds(at)) for at, name in enumerate(model.names)]
    if model.tail is not None:
        logits = layers[-1].lower[None], layers[-1].upper[None]
        low, high, _ = model.tail.enclose(*logits, settings.arithmetic == "float32")
        layers.append(LayerBounds(model.tail.name, low[0], high[0]))
    return layers
