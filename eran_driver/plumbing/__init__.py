"""What any program needs: reading files, writing them safely, and checking a TOML config."""
