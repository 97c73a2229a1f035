"""The `h5mill` that pip puts on the PATH: it replaces itself by the program in the package.

It lies outside the package, so that the command does not wait for NumPy's import.
"""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "h5mill", "bin", "h5mill")
    os.environ.setdefault("H5MILL_SITE_PACKAGES", os.pathsep.join(sys.path))
    os.execv(program, ["h5mill", *sys.argv[1:]])
