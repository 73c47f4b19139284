"""Writes certificates for `eran_check`. Nothing here is trusted, and all of it may use that.

gmpy2 takes longer to import than a hundred one-pass certificates to write, so only a check does so.
"""

from importlib.util import find_spec

from eran_driver.errors import InputError

if find_spec("gmpy2") is None:
    raise InputError('certificates need gmpy2: pip install ".[check]"')
