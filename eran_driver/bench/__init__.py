"""`eran bench`: a config becomes tasks (`plans`), which worker processes answer (`jobs`)."""
