"""The C engine and its binding. It knows no file format; `eran_driver` is the public API."""
