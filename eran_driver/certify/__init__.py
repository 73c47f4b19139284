"""Writes certificates for `eran_check`. Nothing here is trusted, and all of it may use that."""

from eran_driver.errors import InputError

try:
    import gmpy2  # noqa: F401
except ImportError:
    raise InputError('certificates need gmpy2: pip install ".[check]"') from None
