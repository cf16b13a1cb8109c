"""`python -m warplens`, and the command that pip installs."""

import os
import signal
import sys

from warplens import Error, _product


def main() -> None:
    # Python ignores these, and a traced command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        program = str(_product.program())
        os.execv(program, [program, *sys.argv[1:]])
    except (Error, OSError) as error:
        print(f"warplens: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
