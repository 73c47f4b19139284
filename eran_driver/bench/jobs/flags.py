"""A task's settings and files as flags of the `eran` command."""

from collections.abc import Mapping
from typing import Any

from eran_driver.bench.sources import NAMED, Source

FLAGS = (
    *("dataset", "num_tests", "epsilon", "lp_norm", "domain", "elu_relaxation"),
    *("complete", "timeout_complete", "arithmetic", "seed", "numproc"),
)
FILES = ("netname", "data", "vnn_lib_spec")


def as_flags(settings: Mapping[str, Any], sources: Mapping[str, Source]) -> list[str]:
    files = [f"--{role}={sources[role].path}" for role in FILES if role in sources]
    roles = [role for role in sources if role.startswith(NAMED)]
    if roles:
        named = [(role.removeprefix(NAMED), str(sources[role].path)) for role in roles]
        files.append(f"--netname={named}")
    return files + [f"--{name}={settings[name]}" for name in FLAGS if name in settings]
