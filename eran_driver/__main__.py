"""`python -m eran_driver`, and `python .` or `python __main__.py` inside this folder."""

import os
import sys

if __name__ == "__main__":
    if not __package__:
        # Python put this folder on the path, where its modules would hide others of their name.
        sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    from eran_driver.cli import main

    sys.exit(main())
