"""Scripts that time other verifiers. Each runs under its peer's interpreter, without us."""
