"""A server in a process of its own, and the means to talk to it and to watch it. Linux only."""

import contextlib
import http.client
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, cast

HERE = Path(__file__).parent
NODE = os.environ.get("NODE", "node")

# A shortened limit is one second. What comes sooner than this has not waited for one.
AT_ONCE = 0.8
# What has not come in this time waits for a limit that was left long, or for ever.
NEVER = 6.0


def when(condition: Callable[[], bool], patience: float = NEVER) -> str:
    """Says when `condition` comes true: "at once", "later" or "not"."""
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > patience:
            return "not"
        time.sleep(0.02)
    return "at once" if time.monotonic() - began < AT_ONCE else "later"


class Server:
    """One of the twins. Everything that it starts ends with `cleanup`."""

    def __init__(self, command: list[str], cleanup: contextlib.ExitStack) -> None:
        self.cleanup = cleanup
        self.process = self.start(command)
        assert self.process.stdout
        self.port = int(self.process.stdout.readline())
        self.events: list[str] = []
        self.own_sockets = self.sockets()
        threading.Thread(target=self.listen, daemon=True).start()

    def start(self, command: list[str]) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def listen(self) -> None:
        for line in self.process.stdout or []:
            self.events.append(line.strip())

    def sockets(self) -> set[str]:
        found = set()
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.add(str(descriptor.readlink()))
        return {name for name in found if name.startswith("socket:")}

    def command(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def shut_down(self) -> None:
        """Begins a shutdown, and waits until the listener has closed."""
        self.command("close")
        assert when(lambda: not self.own_sockets <= self.sockets()) != "not"

    def await_requests(self, count: int = 1) -> None:
        assert when(lambda: self.events.count("began") >= count, 30) != "not"

    def reports(self, event: str, patience: float = NEVER) -> str:
        return f"{event} {when(lambda: event in self.events, patience)}"

    def lets_go(self, patience: float = NEVER) -> str:
        """Says when the server has closed the descriptors of all its connections."""
        return f"let go {when(lambda: self.sockets() <= self.own_sockets, patience)}"

    def connect(self, first: bytes = b"") -> "Raw":
        """A connection that the server has accepted, and on which `first` has been sent."""
        before = self.sockets()
        client = self.knock()
        assert when(lambda: not self.sockets() <= before) != "not"
        client.send(first)
        return client

    def knock(self) -> "Raw":
        """A connection that may still be in the backlog."""
        client = Raw(socket.create_connection(("127.0.0.1", self.port), timeout=NEVER))
        self.cleanup.callback(client.close)
        return client

    def python(self) -> http.client.HTTPConnection:
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=NEVER)
        self.cleanup.callback(client.close)
        return client

    def node(self, client: str) -> Callable[[], str]:
        """Starts one of `clients.mjs`, and returns what waits for its result."""
        process = self.start([NODE, str(HERE / "clients.mjs"), client, str(self.port)])
        return lambda: process.communicate(timeout=60)[0].strip()

    def curl(self, path: str, *flags: str, upload: int = 0) -> str:
        command = ["curl", "--disable", "--silent", "--noproxy", "*", "--max-time", "30", *flags]
        command += ["--data-binary", "@-"] if upload else []
        command += ["--write-out", " %{http_code}", f"http://127.0.0.1:{self.port}{path}"]
        done = subprocess.run(command, input=bytes(upload), capture_output=True, check=False)
        return f"{done.stdout.decode()}, exit {done.returncode}"


class Borrowed:
    """Lends a buffered reader to one `HTTPResponse`, which would close it."""

    def __init__(self, reader: BinaryIO) -> None:
        self.read, self.readline, self.flush = reader.read, reader.readline, reader.flush

    def makefile(self, _mode: str) -> "Borrowed":
        return self

    def close(self) -> None:
        pass


class Raw:
    """A client that speaks HTTP/1 by hand."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.reader = connection.makefile("rb")

    def send(self, data: bytes) -> str:
        try:
            self.socket.sendall(data)
        except OSError:
            return "send failed"
        return "sent"

    def end(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def line(self) -> str:
        """The first line of a head that has no body, such as a 100's."""
        first = self.reader.readline()
        while self.reader.readline().strip():
            pass
        return first.decode().strip()

    def head(self, method: str = "GET") -> http.client.HTTPResponse:
        response = http.client.HTTPResponse(
            cast(socket.socket, Borrowed(self.reader)), method=method
        )
        response.begin()
        return response

    def answer(self, method: str = "GET") -> str:
        try:
            return describe(self.head(method))
        except TimeoutError:
            return "silence"
        except (OSError, http.client.HTTPException):
            return "no answer"

    def ending(self) -> str:
        """Says how and when the connection ends."""
        began = time.monotonic()
        try:
            how = "more bytes" if self.reader.read(1) else "end"
        except TimeoutError:
            return "left open"
        except OSError:
            how = "reset"
        return f"{how} {'at once' if time.monotonic() - began < AT_ONCE else 'later'}"


def describe(response: http.client.HTTPResponse) -> str:
    """Reads an answer, and gives its status, its body, and what it says about the connection."""
    try:
        body = response.read()
        text = body.decode() if len(body) < 100 else f"{len(body)} bytes"
    except (OSError, http.client.HTTPException):
        text = "cut short"
    fate = "close" if response.will_close else response.getheader("keep-alive")
    return f"{response.status} {text} ({fate})"
