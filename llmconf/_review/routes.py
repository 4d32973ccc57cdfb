"""The review page's routes. The server has signed the person in, and their name is in `flask.g.reviewer`."""

import time
from http import HTTPStatus
from typing import Annotated, Literal

from flask import Blueprint, Response, abort, g, render_template, request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from llmconf._labels.broken_rules import UserChecks
from llmconf._review.actions import Action
from llmconf._review.pages.cache import PageCache
from llmconf._review.pages.paged import ShownPage
from llmconf._review.session import Conflict, DocumentLost, PageUpdate, ReviewServer, ReviewSession
from llmconf._review.typed_values import TypedError
from llmconf._spreadsheets import Conventions
from llmconf.store._database import Database

_BOX_DECIMALS = 4
_RandomId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class _Request(BaseModel, strict=True):
    tab: _RandomId


class _Next(_Request):
    do: Literal["start", "next", "upcoming"]
    skipped: list[str] = []

    def run(self, session: ReviewSession) -> PageUpdate:
        methods = {"start": session.start, "next": session.open_next, "upcoming": session.upcoming}
        return methods[self.do](self.skipped)


class _Open(_Request):
    do: Literal["open"]
    id: str
    take_over: bool = False

    def run(self, session: ReviewSession) -> PageUpdate:
        return session.open(self.id, self.take_over)


class _Hold(_Request):
    do: Literal["hold"]
    id: str

    def run(self, session: ReviewSession) -> PageUpdate:
        return session.hold(self.id)


class _Leave(_Request):
    do: Literal["leave"]

    def run(self, session: ReviewSession) -> PageUpdate:
        return session.leave()


class _Act(_Request):
    do: Literal["act"]
    id: str
    step: _RandomId
    """The page names each step, so that a request that is sent twice counts once."""
    version: str
    action: Action

    def run(self, session: ReviewSession) -> PageUpdate:
        return session.act(self.id, self.step, self.version, self.action)


class _Undo(_Request):
    do: Literal["undo"]
    id: str
    step: _RandomId
    undone: _RandomId

    def run(self, session: ReviewSession) -> PageUpdate:
        return session.undo(self.id, self.step, self.undone)


_AnyRequest = _Next | _Open | _Hold | _Leave | _Act | _Undo
_REQUEST: TypeAdapter[_AnyRequest] = TypeAdapter(Annotated[_AnyRequest, Field(discriminator="do")])


def review_routes(
    database: Database, doc_class: str | None, conventions: Conventions, checks: UserChecks | None = None
) -> Blueprint:
    """Serve the page at `/` and its images under `/pages`, and take its requests at `/api`."""
    routes = Blueprint("review", __name__)
    routes.register_error_handler(TypedError, _typed_error)
    routes.register_error_handler(Conflict, lambda error: ({"error": str(error)}, HTTPStatus.CONFLICT))
    routes.register_error_handler(DocumentLost, lambda error: ({"error": str(error)}, HTTPStatus.GONE))
    server = ReviewServer(database, doc_class, conventions, checks, PageCache(database), time.time())

    @routes.get("/")
    def page() -> str:
        return render_template("page.html")

    @routes.post("/api")
    def api() -> PageUpdate:
        try:
            body = _REQUEST.validate_python(request.get_json())
        except ValidationError:
            abort(HTTPStatus.BAD_REQUEST, "The request is not one that the page sends. Reload the page.")
        return body.run(ReviewSession(server, g.reviewer, body.tab))

    @routes.get("/pages/<extraction_id>/<int:number>.jpg")
    def page_image(extraction_id: str, number: int) -> Response:
        return Response(_shown_page(server, extraction_id, number).jpeg, mimetype="image/jpeg")

    @routes.get("/pages/<extraction_id>/<int:number>.json")
    def page_words(extraction_id: str, number: int) -> PageUpdate:
        shown = _shown_page(server, extraction_id, number)
        words = [
            [start, end, *(round(edge, _BOX_DECIMALS) for edge in box)] for start, end, box in shown.words
        ]
        return {"size": shown.size, "pageCount": shown.page_count, "words": words}

    return routes


def _shown_page(server: ReviewServer, extraction_id: str, number: int) -> ShownPage:
    server.check_offered(extraction_id)
    return server.pages.page(extraction_id, number, request.args.get("turns", 0, type=int) % 4)


def _typed_error(error: TypedError) -> tuple[PageUpdate, int]:
    choices = [choice._asdict() for choice in error.choices]
    return {"error": str(error), "choices": choices, "input": error.input}, HTTPStatus.UNPROCESSABLE_ENTITY
