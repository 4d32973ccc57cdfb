"""The review page's routes. The server has signed the person in, and their name is in `flask.g.reviewer`."""

from http import HTTPStatus
from typing import Literal

from flask import Blueprint, abort, render_template, request
from pydantic import BaseModel, Field, ValidationError

from llmconf._review.actions import Action
from llmconf._review.session import PageUpdate, ReviewSession
from llmconf._spreadsheets import Conventions
from llmconf.store._database import Database


class _PageRequest(BaseModel, strict=True):
    do: Literal["resume", "next", "skip", "hold", "leave", "act", "undo"]
    reviewer: str = Field(min_length=1, max_length=64)
    id: str = ""
    action: Action | None = None


def review_routes(database: Database, doc_class: str | None, conventions: Conventions) -> Blueprint:
    """Serve the page at `/`, and take its requests at `/api`."""
    routes = Blueprint("review", __name__)
    sessions: dict[str, ReviewSession] = {}

    @routes.get("/")
    def page() -> str:
        return render_template("page.html")

    @routes.post("/api")
    def api() -> PageUpdate:
        try:
            body = _PageRequest.model_validate(request.get_json())
        except ValidationError:
            abort(HTTPStatus.BAD_REQUEST, "The request is not one that the page sends.")
        new_session = ReviewSession(database, doc_class, conventions, body.reviewer)
        session = sessions.setdefault(body.reviewer, new_session)
        with session.lock:
            return _dispatch(session, body)

    return routes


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
