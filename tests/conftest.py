import signal
from pathlib import Path

import pytest

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """Other people's benchmarks and data, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "vnncomp2021").is_dir():
        pytest.skip("the reference material (../shared) is absent")
    return folder
