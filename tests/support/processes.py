"""Starts child processes. On Linux the product's commands are forked from a process that has loaded their libraries.

Loading is most of what a start costs. Each command is still a process of its own, which runs the installed script with
its own environment, settings, streams and signals. Set TEST_WITHOUT_FORKS=1 to start every one from nothing.
"""

import atexit
import json
import os
import select
import shutil
import socket
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from threading import Lock

BIN = Path(sys.executable).parent
SCRIPTS = {str(BIN / "context-guru"), str(BIN / "context-guru-proxy")}
READ_WHILE_LOADING = ("PYTHON", "LANG", "LC_", "TZ", "SSL", "NODE_EXTRA_CA_CERTS")
"""A command with a variable that starts like one of these is not forked."""
CAN_FORK = sys.platform == "linux" and not os.environ.get("TEST_WITHOUT_FORKS")


class ForkServer:
    def __init__(self):
        self._socket, self._starting = None, Lock()

    def send(self, command, descriptors):
        with self._starting:
            self._socket = self._socket or self._start()
        socket.send_fds(self._socket, [json.dumps(command).encode()], descriptors)

    def _start(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())]
        with theirs:
            process = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        atexit.register(process.wait)
        atexit.register(ours.close)
        return ours


# Forks of one server hash strings alike, which would hide a result that depends on the order of a set.
_servers = cycle([ForkServer(), ForkServer()])


class Forked(subprocess.Popen):
    def __init__(self, command, server, **options):
        self.server = server
        super().__init__(command, **options)

    def _execute_child(self, arguments, _program, _before, _close, _keep, cwd, env, _info, _flags, _shell, *rest):
        """Popen has made the pipes."""
        pipes, (*_, new_session, group) = rest[:6], rest[6:]
        streams = [number if end == -1 else end for number, end in enumerate((pipes[0], pipes[3], pipes[5]))]
        command = {"arguments": arguments, "cwd": str(cwd or Path.cwd()), "umask": _umask()}
        command |= {"env": {name: str(value) for name, value in env.items()}}
        command |= {"new_session": new_session, "new_group": group == 0}
        reading, writing = os.pipe()
        self.server.send(command, [*streams, writing])
        os.close(writing)
        self._close_pipe_fds(*pipes)
        self._report = os.fdopen(reading, "rb", buffering=0)
        self.pid = int(self._report.readline())

    def poll(self):
        return self._status_within(0)

    def wait(self, timeout=None):
        if self._status_within(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _status_within(self, timeout):
        if self.returncode is None and select.select([self._report], [], [], timeout and max(timeout, 0))[0]:
            with self._report:
                self.returncode = int(self._report.readline())
        return self.returncode


def _umask():
    return int(Path("/proc/self/status").read_text().partition("Umask:")[2].split()[0], 8)


def start(command, *, env, fork=True, unlike=None, **options):
    """As `subprocess.Popen`. The process does not hash strings like the process `unlike`."""
    command = [*map(str, command)]
    script = shutil.which(command[0], path=env.get("PATH"))
    if not (fork and CAN_FORK and script in SCRIPTS) or any(name.startswith(READ_WHILE_LOADING) for name in env):
        return subprocess.Popen(command, env=env, **options)
    server = next(each for each in _servers if each is not getattr(unlike, "server", None))
    return Forked([script, *command[1:]], server, env=env, **options)


def run(command, *, timeout, input=None, **options):
    """As `subprocess.run`, with the output captured as text."""
    with start(command, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), **options) as child:
        try:
            output = child.communicate(input, timeout)
        finally:
            child.kill()
    return subprocess.CompletedProcess(command, child.returncode, *output)
