"""Installation hints for optional dependencies."""

import re
import shlex
import sys


def get_install_command(extra: str) -> str:
    """Return the pip command that installs the requirements of `extra` into the running interpreter.

    The command lists the requirements themselves, because Thrice may have been installed from a path or a git URL.
    """
    from importlib.metadata import requires

    extra_marker = re.compile(rf"""(;| and) extra == ['"]{extra}['"]$""")
    requirements = [extra_marker.sub("", line) for line in requires("thrice") or [] if extra_marker.search(line)]
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
