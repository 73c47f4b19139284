"""From a model and a specification to results. Nothing here reads a flag or prints a line."""
