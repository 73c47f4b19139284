"""From each kind of config to its tasks. Nothing here runs the verifier."""
