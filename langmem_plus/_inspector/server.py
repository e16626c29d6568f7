"""The inspector's HTTP server: loopback only, behind a token that lasts for one launch."""

import json
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from .._attached import Operator
from .._core.display import as_json
from .._core.errors import InputError, LangMemError, NotFoundError
from .._core.labels import Labels
from .._memory import Memory
from .api import answer
from .request import Request

_MAX_BODY_BYTES = 1 << 20
# The page's files are at /page/TOKEN/NAME, so that a module's relative imports carry the token too.
_FILES = "/page/"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
# Nothing may load or run but the page's own files, and no text may be parsed as HTML.
_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)


class Inspector(ThreadingHTTPServer):
    """Serves one memory at `url`, which opens on `scope` if one is given."""

    request_queue_size = 64  # A browser asks for many modules at once.

    def __init__(self, memory: Memory, port: int = 0, scope: Labels = ()) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.operator = Operator(memory)
        self.token = secrets.token_urlsafe(24)
        self.hosts = (f"127.0.0.1:{self.server_port}", f"localhost:{self.server_port}")
        self.url = f"http://{self.hosts[0]}/?" + urlencode({"token": self.token, "scope": scope}, doseq=True)
        self.files = _read_files(resources.files(__package__) / "page")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser hangs up on a reply that it no longer needs, and that is no error."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Inspector
    timeout = 30

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path.startswith(_FILES):
            token, _, name = url.path.removeprefix(_FILES).partition("/")
        else:
            token = parse_qs(url.query).get("token", [""])[0]
            name = "index.html" if url.path == "/" else ""
        if not self._admits(token):
            return
        if name not in self.server.files:
            self._error(HTTPStatus.NOT_FOUND, "There is no such page.")
            return
        text = self.server.files[name]
        if name == "index.html":
            text = text.replace("{files}", _FILES + self.server.token)
        self._send(HTTPStatus.OK, text, _MEDIA_TYPES[PurePosixPath(name).suffix])

    def do_POST(self) -> None:
        if not self._admits(self.headers.get("X-Token", "")):
            return
        try:
            result = answer(self.server.operator, self.path.removeprefix("/api/"), self._read_request())
        except NotFoundError as error:
            self._error(HTTPStatus.NOT_FOUND, str(error))
        except InputError as error:
            self._error(HTTPStatus.BAD_REQUEST, str(error))
        except LangMemError as error:
            self._error(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            self._error(HTTPStatus.BAD_REQUEST, f"The request is malformed ({type(error).__name__}).")
        except Exception as error:  # With no reply, the page would say that the server has stopped.
            self._error(HTTPStatus.INTERNAL_SERVER_ERROR, f"This failed with {type(error).__name__}. See the terminal.")
            raise
        else:
            self._send(HTTPStatus.OK, json.dumps(as_json(result)), "application/json")

    def _read_request(self) -> Request:
        size = int(self.headers.get("Content-Length", 0))
        if 0 <= size <= _MAX_BODY_BYTES:
            request = json.loads(self.rfile.read(size))
            if isinstance(request, dict):
                return Request(request)
        raise InputError("The request must be a JSON object of at most 1 MB.")

    def _admits(self, token: str) -> bool:
        """Host stops DNS rebinding, Origin stops other sites' pages, and the token stops other local users."""
        origin, host = self.headers.get("Origin"), self.headers.get("Host")
        if host not in self.server.hosts or origin not in (None, f"http://{host}"):
            self._error(HTTPStatus.FORBIDDEN, "This page answers only to itself, on loopback.")
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._error(
                HTTPStatus.FORBIDDEN, "Open the whole address that `langmem-plus inspect` printed, with its token."
            )
        else:
            return True
        return False

    def _error(self, status: HTTPStatus, message: str) -> None:
        self._send(status, json.dumps({"error": message}), "application/json")

    def _send(self, status: HTTPStatus, text: str, media_type: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _SECURITY_POLICY)
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the token, so requests are not logged."""


def _read_files(folder: Traversable, prefix: str = "") -> dict[str, str]:
    """The page's files by their paths. Only these can be asked for."""
    files: dict[str, str] = {}
    for entry in folder.iterdir():
        if entry.is_dir():
            files |= _read_files(entry, f"{prefix}{entry.name}/")
        elif PurePosixPath(entry.name).suffix in _MEDIA_TYPES:
            files[prefix + entry.name] = entry.read_text("utf-8")
    return files
