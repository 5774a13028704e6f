"""The `spanwise` command."""

import os
import signal
import sys

from ._native import command


def main() -> None:
    # Python would hold Ctrl-C back until the command is done. Results are whole or absent however it ends.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Mesa's layer for choosing a screen's GPU prints errors on machines that have no screen.
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ["NODEVICE_SELECT"] = "1"
    sys.exit(command(["spanwise", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
