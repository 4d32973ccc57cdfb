"""The page's web server: loopback only, behind a token."""

import re
import secrets
import socket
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

# Any port, so that an SSH tunnel works. Another name would be a page that has pointed its DNS here.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Call(BaseModel, strict=True):
    do: Literal["resume", "next", "skip", "hold", "leave", "act", "undo"]
    reviewer: str = Field(min_length=1, max_length=64)
    id: str = ""
    action: Action | None = None


def create_app(database: Database, doc_class: str | None, conventions: Conventions, token: str) -> Flask:
    app = Flask(__name__, template_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = 1_000_000
    desks: dict[str, ReviewSession] = {}

    @app.before_request
    def guard() -> None:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host) or request.origin not in (None, f"http://{host}"):
            abort(403, "This page answers only at the address that `llmconf review` printed.")
        # No cookie: a browser would send it to every other port of this machine too.
        given = request.headers.get("X-Token") or request.args.get("token", "")
        if not (given.isascii() and secrets.compare_digest(given, token)):
            abort(
                403, "Open the address that `llmconf review` printed, with its token. A restart changes it."
            )

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[PageUpdate, int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(LlmconfError)
    def failed(error: LlmconfError) -> tuple[PageUpdate, int]:
        status = 503 if isinstance(error, StoreError) else 409 if isinstance(error, DocumentLost) else 422
        return {"error": str(error)}, status

    @app.get("/")
    def page() -> str:
        return render_template("page.html", token=token)

    @app.post("/api")
    def api() -> PageUpdate:
        try:
            call = _Call.model_validate(request.get_json())
        except ValidationError:
            abort(400, "The request is not one that the page sends.")
        desk = desks.setdefault(call.reviewer, ReviewSession(database, doc_class, conventions, call.reviewer))
        with desk.busy:
            return _dispatch(desk, call)

    return app


def _dispatch(desk: ReviewSession, call: _Call) -> PageUpdate:
    if call.do == "act":
        return desk.act(call.id, call.action or abort(400, "The action is missing."))
    if call.do in ("skip", "hold"):
        return (desk.skip if call.do == "skip" else desk.hold)(call.id)
    return {"resume": desk.resume, "next": desk.next, "leave": desk.leave, "undo": desk.undo}[call.do]()


class _Silent(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """A log of requests would hold the token."""


def listen(
    database: Database, doc_class: str | None, port: int, conventions: Conventions
) -> tuple[BaseWSGIServer, str]:
    """A server that is ready for `serve_forever`, and the address to open."""
    database.classes(doc_class)
    token = secrets.token_urlsafe(24)
    app = create_app(database, doc_class, conventions, token)
    # Bound here, because werkzeug answers a port in use by ending the process.
    try:
        bound = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    with bound:
        server = make_server(
            "127.0.0.1", port, app, threaded=True, request_handler=_Silent, fd=bound.fileno()
        )
        return server, f"http://127.0.0.1:{bound.getsockname()[1]}/?token={token}"
