"""A private H2O server: on loopback, with no discovery or telemetry, and ending with this process.

`h2o.init` is of no use here. It joins any server that is running, and looks for peers by multicast.
"""

import atexit
import io
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from boostbench.libraries.adapter import UnsupportedError

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 300
_READY = "Cloud of size 1 formed"
_CLEANER_PRIORITY, _NICEST = 8, 19  # Java's scale, and Linux's
# Java's parent. Its stdin closes however our process ends, even by SIGKILL, and then it kills Java.
_GUARD = """
import os, shutil, signal, subprocess, sys, threading
signal.signal(signal.SIGINT, signal.SIG_IGN)
java = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=lambda: (os.read(0, 1), java.kill()), daemon=True).start()
if java.wait() == -getattr(signal, "SIGKILL", 0):
    shutil.rmtree(sys.argv[-1], ignore_errors=True)
"""


class Server:
    """Started, and connected to, on construction."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._folder = TemporaryDirectory(prefix="boostbench-h2o-")
        self.folder = Path(self._folder.name)
        self.port = _free_pair_of_ports()
        self._log = self.folder / "log"
        self._connection: Any = None
        with self._log.open("wb") as log:
            self.guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _GUARD, *self._command()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"DO_NOT_TRACK": "1"},
            )
        try:
            self._connect()
        except BaseException:
            self.stop()
            raise
        atexit.register(self.stop)  # after the client's own handler, so as to run before it

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if self._connection is not None:
            self._connection.close()
        self.guard.communicate()
        self._folder.cleanup()

    def _command(self) -> list[str]:
        flatfile = self.folder / "flatfile"
        flatfile.write_text(f"{_LOOPBACK}:{self.port}\n")
        options = {
            "name": uuid.uuid4().hex,
            "ip": _LOOPBACK,
            "web_ip": _LOOPBACK,
            "port": self.port,
            "flatfile": flatfile,
            "nthreads": self.threads,
            "ice_root": self.folder,  # last, for the guard
        }
        flags = [word for name, value in options.items() for word in (f"-{name}", str(value))]
        java = [find_java(), "-Dsys.ai.h2o.telemetry.disabled=true", *_cleaner_last()]
        return [*java, "-jar", find_jar(), *flags]

    def _connect(self) -> None:
        import h2o

        # Only the log tells that the port is this server's, and not another program's.
        deadline = time.monotonic() + _START_SECONDS
        while _READY not in (log := self._log.read_text(errors="replace")):
            if self.guard.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"H2O did not start: {' '.join(log.split())[-300:]}")
            time.sleep(0.1)
        url = f"http://{_LOOPBACK}:{self.port}"
        with redirect_stdout(io.StringIO()):  # it prints its version's age
            self._connection = h2o.connect(url=url, verbose=False, telemetry=False)
        h2o.no_progress()


_running: list[Server] = []


def server_with(threads: int | None) -> Server:
    """This process's server. Another number of threads takes a new one; None takes any."""
    for server in _running[:]:
        if server.guard.poll() is not None or threads not in (None, server.threads):
            _running.pop().stop()
    if not _running:
        _running.append(Server(threads or 1))
    return _running[0]


def find_java() -> str:
    if (java := shutil.which("java")) is None:
        raise UnsupportedError("H2O needs Java; install it, for one with: apt install default-jre")
    return java


def find_jar() -> str:
    spec = find_spec("h2o")
    if spec is None or spec.origin is None:
        raise UnsupportedError("not installed; run: pip install 'boostbench[h2o]'")
    return str(Path(spec.origin).parent / "backend" / "bin" / "h2o.jar")


def _cleaner_last() -> list[str]:
    """Java's flags for H2O's memory cleaner to give way to the threads that work.

    In a fit of thousands of trees it sweeps without pause, and takes over half of a busy core.
    """
    if sys.platform != "linux":
        return []
    usual = max(os.nice(0), 0)  # the flags take no negative niceness
    niceness = dict.fromkeys(range(1, 11), usual) | {_CLEANER_PRIORITY: _NICEST}
    flags = [f"-XX:JavaPriority{own}_To_OSPriority={nice}" for own, nice in niceness.items()]
    return ["-XX:ThreadPriorityPolicy=1", *flags]


def _free_pair_of_ports() -> int:
    """H2O listens on a port and on the next one."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind((_LOOPBACK, 0))
            port = first.getsockname()[1]
            try:
                second.bind((_LOOPBACK, port + 1))
            except (OSError, OverflowError):
                continue
            return port
