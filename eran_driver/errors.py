"""The error that every reader raises."""


class InputError(ValueError):
    """Bad input from the user. The message names the file, the place and the cure."""
