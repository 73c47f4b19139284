"""Checks certificates in exact arithmetic, with no code of the engine or of its model loaders.

docs/certificates.md has the format and the argument. Read in this order: `query`, `certificate`,
`graph`, `reader`, `fixed`, `functions`, `bounds`, `proof`.
"""
