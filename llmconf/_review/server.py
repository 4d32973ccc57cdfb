"""The page's web server. It listens on loopback only, and every request needs a token."""

import re
import secrets
import socket
from functools import partial
from http import HTTPStatus
from typing import Any, Literal

from flask import Flask, Response, abort, render_template, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from llmconf._review.actions import Action
from llmconf._review.session import DocumentLost, PageUpdate, ReviewSession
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
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _PageRequest(BaseModel, strict=True):
    do: Literal["resume", "next", "skip", "hold", "leave", "act", "undo"]
    reviewer: str = Field(min_length=1, max_length=64)
    id: str = ""
    action: Action | None = None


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
    sessions: dict[str, ReviewSession] = {}

    @app.get("/")
    def page() -> str:
        return render_template("page.html", token=token)

    @app.post("/api")
    def api() -> PageUpdate:
        try:
            body = _PageRequest.model_validate(request.get_json())
        except ValidationError:
            abort(HTTPStatus.BAD_REQUEST, "The request is not one that the page sends.")
        new_session = ReviewSession(database, doc_class, conventions, body.reviewer)
        session = sessions.setdefault(body.reviewer, new_session)
        with session.lock:
            return _dispatch(session, body)

    return app


def _dispatch(session: ReviewSession, body: _PageRequest) -> PageUpdate:
    if body.do == "act":
        if body.action is None:
            abort(HTTPStatus.BAD_REQUEST, "The action is missing.")
        return session.act(body.id, body.action)
    if body.do == "skip":
        return session.skip(body.id)
    if body.do == "hold":
        return session.renew_claim(body.id)
    methods = {
        "resume": session.resume,
        "next": session.open_next,
        "leave": session.leave,
        "undo": session.undo,
    }
    return methods[body.do]()


def _check_host() -> None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK_HOST.fullmatch(host) or request.origin not in (None, f"http://{host}"):
        abort(HTTPStatus.FORBIDDEN, "This page answers only at the address that `llmconf review` printed.")


def _check_token(token: str) -> None:
    # The token is not kept in a cookie, which a browser would send to every other port of this machine too.
    sent = request.headers.get("X-Token") or request.args.get("token", "")
    if not (sent.isascii() and secrets.compare_digest(sent, token)):
        abort(
            HTTPStatus.FORBIDDEN,
            "Open the address that `llmconf review` printed, with its token. A restart changes it.",
        )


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
