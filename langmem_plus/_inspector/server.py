"""The inspector's HTTP server: loopback only, behind a token that lasts for one launch."""

import json
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from urllib.parse import parse_qs, urlencode, urlsplit

from .._core.display import as_json
from .._core.errors import InputError, LangMemError, NotFoundError
from .._core.labels import Labels
from .._memory import Memory
from .api import answer

_MAX_BODY = 1 << 20


class Inspector(ThreadingHTTPServer):
    def __init__(self, memory: Memory, port: int = 0, scope: Labels = ()) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.memory, self.token = memory, secrets.token_urlsafe(24)
        self.hosts = (f"127.0.0.1:{self.server_port}", f"localhost:{self.server_port}")
        self.url = f"http://{self.hosts[0]}/?" + urlencode({"token": self.token, "scope": scope}, doseq=True)


class _Handler(BaseHTTPRequestHandler):
    server: Inspector
    timeout = 30

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if self._admits(parse_qs(url.query).get("token", [""])[0]):
            nonce, files = secrets.token_urlsafe(16), resources.files(__package__)
            script, style, page = (
                files.joinpath(name).read_text("utf-8") for name in ("app.js", "style.css", "index.html")
            )
            page = page.replace("{nonce}", nonce).replace("{style}", style).replace("{script}", script)
            self._send(200, page, "text/html", nonce) if url.path == "/" else self._error(404, "There is no such page.")

    def do_POST(self) -> None:
        if not self._admits(self.headers.get("X-Token", "")):
            return
        try:
            size = int(self.headers.get("Content-Length", 0))
            request = json.loads(self.rfile.read(size)) if 0 <= size <= _MAX_BODY else None
            if not isinstance(request, dict):
                raise InputError("The request must be a JSON object of at most 1 MB.")
            result = answer(self.server.memory, self.path.removeprefix("/api/"), request)
        except LangMemError as error:
            self._error(
                404 if isinstance(error, NotFoundError) else 400 if isinstance(error, InputError) else 503, str(error)
            )
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            self._error(400, f"The request is malformed ({type(error).__name__}).")
        else:
            self._send(200, json.dumps(as_json(result)), "application/json")

    def _admits(self, token: str) -> bool:
        """Host stops DNS rebinding, Origin stops other sites' pages, and the token stops other local users."""
        origin, host = self.headers.get("Origin"), self.headers.get("Host")
        if host not in self.server.hosts or origin not in (None, f"http://{host}"):
            self._error(403, "This page answers only to itself, on loopback.")
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._error(403, "Open the whole address that `langmem-plus inspect` printed, with its token.")
        else:
            return True
        return False

    def _error(self, status: int, message: str) -> None:
        self._send(status, json.dumps({"error": message}), "application/json")

    def _send(self, status: int, text: str, kind: str, nonce: str = "") -> None:
        body = text.encode()
        allowed = (
            f"; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:"
            if nonce
            else ""
        )
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"default-src 'none'; frame-ancestors 'none'; base-uri 'none'{allowed}",
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the token, so requests are not logged."""
