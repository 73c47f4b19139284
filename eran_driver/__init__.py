"""A sound and fast neural-network verifier."""
