"""ELINA's libraries, headers and Python modules, as adapters over the engine."""
