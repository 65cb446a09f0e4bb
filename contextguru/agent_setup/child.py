"""Runs a command as if nothing stood between it and the shell."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = (*_FROM_THE_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run_child(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """Returns its exit status as a shell would report it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if child is None:
            early.append(number)
        # The terminal has signalled the child already, and a second Ctrl-C makes an agent quit.
        elif not (signal.Signals(number).name in _FROM_THE_KEYBOARD and _in_the_foreground()):
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # A signal that was ignored, as under nohup, stays ignored in the child.
    earlier = {each: signal.signal(each, pass_on) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        child = subprocess.Popen(command, env=environ, close_fds=False)
        for number in early:
            child.send_signal(number)
        status = child.wait()
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
    return 128 - status if status < 0 else status


def _in_the_foreground() -> bool:
    if not hasattr(os, "tcgetpgrp"):
        return True
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
