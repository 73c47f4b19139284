"""A sound and fast neural-network verifier.

The names in `__all__` are the public API (docs/api.md); the submodules are private. Each name is
imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from eran_driver.errors import InputError

if TYPE_CHECKING:
    from eran_driver.api import Bounds, LayerBounds, LinearBounds, Network, load
    from eran_driver.eran import ERAN
    from eran_driver.verify.result import Result
    from eran_driver.verify.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "ERAN",
    "Bounds",
    "InputError",
    "LayerBounds",
    "LinearBounds",
    "Network",
    "Result",
    "Settings",
    "load",
]

_HOMES = {"ERAN": "eran", "Result": "verify.result", "Settings": "verify.settings"}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take every misspelt name for a lazy one.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
