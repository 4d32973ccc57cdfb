"""The page's web server. It listens on loopback only, and every request needs a token."""

import getpass
import re
import secrets
import socket
from functools import partial
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, g, redirect, request
from werkzeug import Response as BaseResponse
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from llmconf._review.routes import review_routes
from llmconf._review.session import DocumentLost, PageUpdate
from llmconf._spreadsheets import Conventions
from llmconf.errors import InputError, LlmconfError, StoreError
from llmconf.store._database import Database

_ADDRESS = "127.0.0.1"
_TOKEN_BYTES = 24
"""That is 192 random bits, which nobody can guess."""
_MAX_REQUEST_BYTES = 1_000_000
"""A request holds one action, so this is far more than a person types."""

# Any port, so that an SSH tunnel works. Another name would be a page that has pointed its DNS here.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _SilentHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing, since a log of requests would hold the token."""


def listen(
    database: Database, doc_class: str | None, port: int, conventions: Conventions
) -> tuple[BaseWSGIServer, str]:
    """Return a server that is ready for `serve_forever`, and the address to open."""
    # This raises for a mistyped class, which would otherwise look like an empty queue.
    database.classes(doc_class)
    token = secrets.token_urlsafe(_TOKEN_BYTES)
    app = create_app(database, doc_class, conventions, token)
    # The socket is bound here, because werkzeug ends the process when a port is in use.
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener:
        server = make_server(
            _ADDRESS, port, app, threaded=True, request_handler=_SilentHandler, fd=listener.fileno()
        )
        _, bound_port = listener.getsockname()
    return server, f"http://{_ADDRESS}:{bound_port}/?token={token}"


def create_app(database: Database, doc_class: str | None, conventions: Conventions, token: str) -> Flask:
    """Build the application, which serves the page at `/` and takes its requests at `/api`."""
    app = Flask(__name__, template_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    app.before_request(_check_host)
    app.before_request(partial(_check_token, token))
    app.after_request(_add_security_headers)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(LlmconfError, _llmconf_error)
    app.register_blueprint(review_routes(database, doc_class, conventions))
    return app


def _check_host() -> None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK_HOST.fullmatch(host) or request.origin not in (None, f"http://{host}"):
        abort(HTTPStatus.FORBIDDEN, "This page answers only at the address that `llmconf review` printed.")


def _check_token(token: str) -> BaseResponse | None:
    sent = [request.headers.get("X-Token"), request.args.get("token"), request.cookies.get("llmconf")]
    if not any(text and text.isascii() and secrets.compare_digest(text, token) for text in sent):
        abort(
            HTTPStatus.FORBIDDEN,
            "Open the address that `llmconf review` printed, with its token. A restart changes it.",
        )
    g.reviewer = getpass.getuser()
    if request.path != "/" or not request.args.get("token"):
        return None
    response = redirect("./")
    response.set_cookie("llmconf", token, httponly=True, samesite="Lax")
    return response


def _add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    return response


def _http_error(error: HTTPException) -> tuple[PageUpdate, int]:
    return {"error": error.description}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR


def _llmconf_error(error: LlmconfError) -> tuple[PageUpdate, int]:
    if isinstance(error, StoreError):
        status = HTTPStatus.SERVICE_UNAVAILABLE
    elif isinstance(error, DocumentLost):
        status = HTTPStatus.CONFLICT
    else:
        status = HTTPStatus.UNPROCESSABLE_ENTITY
    return {"error": str(error)}, status
