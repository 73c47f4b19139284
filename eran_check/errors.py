"""The two ways in which a check ends without a confirmation."""


class Refused(Exception):
    """The certificate does not prove the query."""


class Unsupported(Exception):
    """The network or the property cannot be read, or lies outside the checker's scope."""
