"""Loads the product's libraries once, and forks a process for each command that processes.py sends."""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module

# Nothing here may read the settings or an option while it is imported: those belong to each command.
LIBRARIES = """
    aiohttp channels.generic.http channels.routing cryptography.hazmat.primitives.ciphers.aead django.contrib.admin
    django.core.asgi django.core.management django.db.backends.sqlite3.base django.db.migrations.executor
    django.template.defaulttags django.views.generic filelock httptools prometheus_client psutil rich.console rich.table
    uvicorn uvicorn.protocols.websockets.auto uvloop whitenoise.middleware
"""
OUR_MODULES = """
    contextguru.agent_setup.client contextguru.agent_setup.registry contextguru.cli.serve contextguru.logs
    contextguru.remembered contextguru.storage proxy.cachemodel.simulation
    proxy.relay.models proxy.relay.upstream proxy.stats.metrics
"""


def load():
    gc.disable()
    for name in (LIBRARIES + OUR_MODULES).split():
        import_module(name)
    from proxy import tokens
    from proxy.levers.registry import components
    from proxy.pricing import Prices
    from proxy.relay.network import ssl_context

    components()
    ssl_context()
    Prices.warm_up()
    tokens.warm_up()
    # Settings made here would give every command the default upstreams and data directory.
    assert "contextguru.settings" not in sys.modules
    assert threading.active_count() == 1
    gc.freeze()
    gc.enable()


def serve(tests):
    """Returns in each child, with its command and the pipe that is to get its pid and then its exit status."""
    pipes = {}

    def report_endings(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(BrokenPipeError), pipes.pop(ended[0]) as pipe:
                    pipe.write(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report_endings)
    while True:
        message, descriptors, *_ = socket.recv_fds(tests, 1 << 17, 4)
        if not message:
            os._exit(0)
        *streams, report = descriptors
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if pid := os.fork():
            pipes[pid] = os.fdopen(report, "wb", buffering=0)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (tests, *pipes.values()):
                inherited.close()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
        for stream in streams:
            os.close(stream)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        if not pid:
            return json.loads(message), report


def run(command, report):
    """Becomes the command, and returns what it gives to `sys.exit`."""
    if command["new_session"]:
        os.setsid()
    elif command["new_group"]:
        os.setpgid(0, 0)
    # Only now may a test signal the group.
    os.write(report, b"%d\n" % os.getpid())
    os.close(report)
    os.chdir(command["cwd"])
    os.umask(command["umask"])
    os.environ.clear()
    os.environ.update(command["env"])
    take_shortcuts()
    sys.argv, sys.orig_argv = command["arguments"], [sys.executable, *command["arguments"]]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        return end.code


def take_shortcuts():
    """Those that a test asks for."""
    if os.environ.get("TEST_CHEAP_PASSWORDS"):
        hasher = import_module("tenants.hashers").Argon2idHasher
        hasher.memory_cost, hasher.time_cost = 16, 1
    if os.environ.get("TEST_CACHE_STATIC_FILES"):
        import_module("whitenoise.middleware").WhiteNoiseMiddleware.immutable_file_test = lambda *_: True


def leave(status):
    """As Python does, but for freeing every module, which takes longer than most commands."""
    if not isinstance(status, int | None):
        print(status, file=sys.stderr)
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status or 0)


if __name__ == "__main__":
    load()
    leave(run(*serve(socket.socket(fileno=int(sys.argv[1])))))
