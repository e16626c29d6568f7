"""What the mocks share: the server, the script, and the rules that several providers have."""

import json
import threading
import uuid
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from typing import NamedTuple


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


class Stop(Enum):
    """Why a reply ended."""

    FINISHED = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    FILTERED = auto()


class Fault(Enum):
    """A failure that each mock words as its provider does. Some providers report a filter in a reply with a 200."""

    RATE_LIMIT = auto()
    SERVER_ERROR = auto()
    OVERLOADED = auto()
    WRONG_KEY = auto()
    NOT_FOUND = auto()
    CONTEXT_OVERFLOW = auto()
    CONTENT_FILTER = auto()


@dataclass(frozen=True)
class Call:
    name: str
    args: dict
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    stop: Stop = Stop.FINISHED


@dataclass(frozen=True)
class Error:
    status: int
    message: str
    code: str | None = None  # The provider's name for it; without one, that of an invalid request.
    retry_after: float | None = None


class Piece(NamedTuple):
    """One block of a prompt. The role is "tools" for a tool's definition, and else the provider's own word."""

    role: str
    content: str

    @classmethod
    def of(cls, role, block):
        return cls(role, json.dumps(block, sort_keys=True, ensure_ascii=False))


class BrokenRuleError(Exception):
    """The request is one that the provider answers with a 400."""


def require(condition, message):
    if not condition:
        raise BrokenRuleError(message)


def alternate(roles, answering="assistant"):
    """Whether the roles go user, model, user, and so on."""
    return all(role == expected for role, expected in zip(roles, cycle(["user", answering])))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        outcome = mock.decide(body)
        if isinstance(outcome, Error):
            self.send(outcome.status, mock.error_body(outcome), mock.error_headers(outcome))
        else:
            self.send(200, mock.reply_body(outcome, body), {})

    def send(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Mock:
    """A provider on a free loopback port, which serves inside a `with` block.

    A subclass gives `faults`, `client(**options)`, `check(body)`, `prompt(body)`, `reply_body(reply, body)` and
    `error_body(error)`.
    """

    retry_after = 7

    def __init__(self):
        self.requests = []
        self.prompts = []
        self.refused = []
        self.answer = lambda body: Reply("Done.")
        self._script = deque()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, *outcomes):
        """Queue a Reply, a Fault or an Error for each of the next requests that break no rule."""
        self._script.extend(outcomes)

    def decide(self, body):
        self.requests.append(body)
        try:
            self.check(body)
        except BrokenRuleError as broken:
            self.refused.append(str(broken))
            return Error(400, str(broken))
        self.prompts.append(self.prompt(body))
        outcome = self._script.popleft() if self._script else self.answer(body)
        if outcome is Fault.RATE_LIMIT:
            return replace(self.faults[outcome], retry_after=self.retry_after)
        return self.faults[outcome] if isinstance(outcome, Fault) else outcome

    def error_headers(self, error):
        return {} if error.retry_after is None else {"Retry-After": error.retry_after}
