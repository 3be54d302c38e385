"""The table of clients. Each is a generator of what it sees of one server."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import Server, describe

Seen = Iterator[str]
Run = Callable[[Server], Seen]

# More than the kernel's buffers hold.
LARGE = 32 << 20
UPGRADE = "connection: upgrade\r\nupgrade: echo\r\n"
EXPECT = "expect: 100-continue\r\n"
HTTP2 = "--http2-prior-knowledge"


@dataclass
class Script:
    name: str
    run: Run
    # The version of HTTP that Node's server speaks. Ours speaks both.
    version: int
    # The limit that is shortened, as `server.mjs` has them.
    short: str
    # Where we differ on purpose: what Node shows, and what we show instead.
    differs: dict[str, str]


SCRIPTS: dict[str, Script] = {}


def script(
    version: int = 1, short: str = "none", differs: dict[str, str] | None = None
) -> Callable[[Run], None]:
    def add(run: Run) -> None:
        SCRIPTS[run.__name__] = Script(run.__name__, run, version, short, differs or {})

    return add


def get(path: str, headers: str = "") -> bytes:
    return f"GET {path} HTTP/1.1\r\nhost: a\r\n{headers}\r\n".encode()


def post(path: str, length: int, headers: str = "") -> bytes:
    return f"POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n{headers}\r\n".encode()


# Keep-alive and pipelining


@script()
def keep_alive(server: Server) -> Seen:
    client = server.connect()
    for request in [get("/"), post("/count", 2) + b"hi", get("/", "connection: close\r\n")]:
        client.send(request)
        yield client.answer()
    yield client.ending()
    yield server.lets_go()


@script()
def http_1_0(server: Server) -> Seen:
    client = server.connect(b"GET / HTTP/1.0\r\n\r\n")
    yield client.answer()
    yield server.lets_go()


@script()
def head_request(server: Server) -> Seen:
    client = server.connect(b"HEAD /large HTTP/1.1\r\nhost: a\r\n\r\n" + get("/"))
    yield client.answer("HEAD")
    yield client.answer()


@script(short="head")
def idle_connection(server: Server) -> Seen:
    client = server.connect(post("/count", 2) + b"hi")
    yield client.answer()
    yield client.ending()
    yield server.lets_go()


@script(short="request")
def idle_after_an_upload(server: Server) -> Seen:
    client = server.connect(post("/count", 2) + b"hi")
    yield client.answer()
    time.sleep(2)
    client.send(get("/"))
    yield client.answer()


@script()
def pipeline(server: Server) -> Seen:
    client = server.connect(get("/large") + post("/count", 2) + b"hi" + get("/") * 1000)
    yield client.answer()
    yield client.answer()
    yield from {client.answer() for _ in range(1000)}


@script(differs={"2 handlers": "1 handlers"})
def pipeline_behind_a_slow_handler(server: Server) -> Seen:
    client = server.connect(get("/wait"))
    server.await_requests()
    client.send(get("/"))
    time.sleep(0.5)
    yield f"{server.events.count('began')} handlers"
    server.command("release")
    yield client.answer()
    yield client.answer()


@script()
def fetch_twice(server: Server) -> Seen:
    yield server.node("fetch-twice")()
    yield server.lets_go()


@script()
def malformed_request(server: Server) -> Seen:
    client = server.connect(b"\x01 not HTTP\r\n\r\n")
    yield client.answer()
    yield client.ending()


# Uploads, and handlers that ignore them


@script()
def expect_accepted(server: Server) -> Seen:
    client = server.connect(post("/count", 2, EXPECT))
    yield client.line()
    client.send(b"hi")
    yield client.answer()


@script(differs={"HTTP/1.1 100 Continue": "HTTP/1.1 413 Payload Too Large"})
def expect_refused(server: Server) -> Seen:
    yield server.connect(post("/refuse", LARGE, EXPECT)).line()


@script()
def curl_uploads(server: Server) -> Seen:
    yield server.curl("/count", upload=LARGE)
    yield server.curl("/count", "--header", "transfer-encoding: chunked", upload=100_000)
    yield server.lets_go()


@script()
def curl_refused(server: Server) -> Seen:
    yield server.curl("/refuse", upload=LARGE)
    yield server.curl("/refuse", "--header", "expect:", upload=LARGE)
    yield server.lets_go()


@script()
def answer_during_an_upload(server: Server) -> Seen:
    client = server.connect(post("/echo", 4) + b"ha")
    response = client.head()
    yield response.read(2).decode()
    client.send(b"lf")
    yield describe(response)


@script()
def small_unread_body(server: Server) -> Seen:
    client = server.connect(post("/refuse", 2) + b"hi")
    yield client.answer()
    client.send(get("/"))
    yield client.answer()


@script(differs={"413 refused (timeout=30)": "413 refused (close)"})
def large_unread_body(server: Server) -> Seen:
    client = server.python()
    for length in [1 << 20, LARGE]:
        client.request("POST", "/refuse", bytes(length))
        yield describe(client.getresponse())
    client.request("GET", "/")
    yield describe(client.getresponse())
    client.close()
    yield server.lets_go()


@script()
def fetch_uploads(server: Server) -> Seen:
    yield server.node("fetch-upload")()
    yield server.node("fetch-refused")()
    yield server.lets_go()


@script(differs={"read 4 at once": "read 4 not"})
def body_read_after_its_answer(server: Server) -> Seen:
    client = server.connect(post("/answer-first", 4) + b"ha")
    yield client.answer()
    client.send(b"lf")
    yield server.reports("read 4", patience=2)
    client.send(get("/"))
    yield client.answer()


# Clients that end their side, or leave


@script()
def half_close(server: Server) -> Seen:
    client = server.connect(get("/large"))
    client.end()
    time.sleep(2.5)
    yield client.answer()
    yield client.ending()
    yield server.lets_go()


@script(differs={"no answer": "200 released (timeout=30)"})
def half_close_before_the_answer(server: Server) -> Seen:
    client = server.connect(get("/wait"))
    client.end()
    server.await_requests()
    time.sleep(0.3)
    server.command("release")
    yield client.answer()
    yield server.lets_go()


@script(differs={"let go at once": "let go later"})
def leaving_a_long_poll(server: Server) -> Seen:
    client = server.connect(get("/wait"))
    server.await_requests()
    client.close()
    yield server.lets_go()
    server.command("release")
    yield server.reports("ended")


@script(differs={"let go at once": "let go later"})
def leaving_behind_unread_bytes(server: Server) -> Seen:
    client = server.connect(post("/wait", 40_000))
    server.await_requests()
    client.send(bytes(40_000) + get("/"))
    client.close()
    yield server.lets_go()


@script(differs={"stream dropped at once": "stream dropped later"})
def leaving_an_event_stream(server: Server) -> Seen:
    client = server.connect(get("/events"))
    yield client.head().read(5).decode()
    client.reader.readline()
    client.close()
    yield server.reports("stream dropped")
    yield server.lets_go()


@script()
def leaving_a_download(server: Server) -> Seen:
    client = server.connect(get("/large"))
    yield str(client.head().status)
    client.close()
    yield server.lets_go()


@script()
def leaving_an_upload(server: Server) -> Seen:
    client = server.connect(post("/count", 9) + b"half")
    server.await_requests()
    client.close()
    yield server.reports("upload cut")
    yield server.lets_go()


# Slow peers


@script(short="head")
def silent_client(server: Server) -> Seen:
    client = server.connect()
    yield client.answer()
    yield client.ending()


@script(short="head")
def slow_head(server: Server) -> Seen:
    client = server.connect(get("/")[:20])
    yield server.lets_go(patience=0.5)
    yield client.answer()
    client.close()
    yield server.lets_go()


@script(short="request")
def stalled_upload(server: Server) -> Seen:
    client = server.connect(post("/count", 9) + b"half")
    yield server.reports("upload cut")
    yield client.answer()
    client.close()
    yield server.lets_go()


@script(short="request")
def endless_upload(server: Server) -> Seen:
    client = server.connect(post("/count", 1000))
    for _ in range(25):
        client.send(b"x")
        time.sleep(0.1)
    yield server.reports("upload cut")


@script(short="request")
def slow_handler(server: Server) -> Seen:
    client = server.connect(post("/wait", 2) + b"hi")
    time.sleep(2)
    server.command("release")
    yield client.answer()


@script(short="stall")
def client_that_reads_nothing(server: Server) -> Seen:
    client = server.connect(get("/large"))
    yield server.lets_go()
    yield client.answer()


@script(short="stall")
def client_that_reads_slowly(server: Server) -> Seen:
    response = server.connect(get("/large")).head()
    length = 0
    while piece := response.read(1 << 20):
        length += len(piece)
        time.sleep(0.1)
    yield f"{length} bytes"


@script(short="connections", differs={"no answer": "200 ok (timeout=30)"})
def over_the_cap(server: Server) -> Seen:
    first, second = server.connect(), server.knock()
    second.send(get("/"))
    yield server.reports("began", patience=1)
    first.close()
    yield second.answer()


# Upgrades


@script(short="head")
def upgrade(server: Server) -> Seen:
    client = server.connect(get("/upgrade", UPGRADE) + b"early")
    yield client.line()
    time.sleep(2.5)
    client.send(b" and late")
    client.end()
    yield client.reader.read().decode()
    yield server.lets_go()


# A shutdown at each stage


@script()
def shutdown_when_idle(server: Server) -> Seen:
    client = server.connect(post("/count", 2) + b"hi")
    yield client.answer()
    server.shut_down()
    yield client.ending()
    yield server.reports("closed")


@script()
def shutdown_before_a_request(server: Server) -> Seen:
    server.connect()
    server.shut_down()
    yield server.reports("closed", patience=2)


@script(differs={"200 ok (timeout=30)": "200 ok (close)"})
def shutdown_in_a_head(server: Server) -> Seen:
    client = server.connect(get("/")[:20])
    time.sleep(0.3)
    server.shut_down()
    client.send(get("/")[20:])
    yield client.answer()
    client.close()
    yield server.reports("closed")


@script(differs={"200 read 4 (timeout=30)": "200 read 4 (close)"})
def shutdown_in_an_upload(server: Server) -> Seen:
    client = server.connect(post("/count", 4) + b"ha")
    server.await_requests()
    server.shut_down()
    yield server.reports("closed", patience=2.5)
    client.send(b"lf")
    yield client.answer()
    client.close()
    yield server.reports("closed")


@script(differs={"200 released (timeout=30)": "200 released (close)"})
def shutdown_in_a_handler(server: Server) -> Seen:
    client = server.connect(get("/wait"))
    server.await_requests()
    server.shut_down()
    yield server.reports("closed", patience=1)
    server.command("release")
    yield client.answer()
    client.close()
    yield server.reports("closed")


@script(differs={"200 cut short (timeout=30)": f"200 {LARGE} bytes (timeout=30)"})
def shutdown_in_a_download(server: Server) -> Seen:
    client = server.connect(get("/large"))
    response = client.head()
    server.shut_down()
    yield describe(response)
    client.close()
    yield server.reports("closed")


@script()
def shutdown_in_an_event_stream(server: Server) -> Seen:
    client = server.connect(get("/events"))
    response = client.head()
    server.shut_down()
    yield server.reports("closed", patience=2.5)
    server.command("release")
    yield describe(response)
    client.close()
    yield server.reports("closed")


@script()
def shutdown_in_a_refused_upload(server: Server) -> Seen:
    client = server.connect(post("/refuse", LARGE) + bytes(1 << 20))
    server.await_requests()
    server.shut_down()
    yield client.send(bytes(LARGE - (1 << 20)))
    yield str(client.head().status)
    client.close()
    yield server.reports("closed")


@script(differs={"closed not": "closed at once"})
def shutdown_after_an_upgrade(server: Server) -> Seen:
    client = server.connect(get("/upgrade", UPGRADE))
    yield client.line()
    server.shut_down()
    yield server.reports("closed", patience=2)
    client.send(b"still there")
    yield client.reader.read(11).decode()


# HTTP/2


@script(version=2)
def http2_curl(server: Server) -> Seen:
    yield server.curl("/", HTTP2)
    yield server.curl("/count", HTTP2, upload=4 << 20)
    yield server.lets_go()


@script(version=2)
def http2_uploads(server: Server) -> Seen:
    yield server.node("http2-upload")()
    yield server.node("http2-refused")()
    yield server.lets_go()


@script(version=2)
def http2_leaving(server: Server) -> Seen:
    yield server.node("http2-leave")()
    yield server.reports("stream dropped")
    yield server.lets_go()


@script(version=2, short="stall")
def http2_idle(server: Server) -> Seen:
    yield server.node("http2-idle")()
    yield server.lets_go()


@script(version=2, short="request")
def http2_long_upload(server: Server) -> Seen:
    yield server.node("http2-trickle")()


@script(version=2, short="stall")
def http2_tunnel(server: Server) -> Seen:
    yield server.node("http2-tunnel")()
    yield server.lets_go()


@script(version=2)
def http2_shutdown_when_idle(server: Server) -> Seen:
    result = server.node("http2-idle")
    server.await_requests()
    server.shut_down()
    yield result()
    yield server.reports("closed")


@script(version=2)
def http2_shutdown_in_a_handler(server: Server) -> Seen:
    result = server.node("http2-wait")
    server.await_requests()
    server.shut_down()
    yield server.reports("closed", patience=1)
    server.command("release")
    yield result()
    yield server.reports("closed")


@script(version=2, short="stall")
def http2_shutdown_in_an_upload(server: Server) -> Seen:
    result = server.node("http2-trickle")
    server.await_requests()
    server.shut_down()
    yield result()
    yield server.reports("closed")


@script(version=2)
def http2_shutdown_in_a_download(server: Server) -> Seen:
    result = server.node("http2-slow-download")
    server.await_requests()
    server.shut_down()
    yield result()
    yield server.reports("closed")
