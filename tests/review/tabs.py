"""Call the review server as one browser tab does."""

import uuid


class Tab:
    """`post(path, json)` sends a request as a signed-in person, and returns the reply's JSON."""

    def __init__(self, post):
        self.post, self.tab, self.id = post, uuid.uuid4().hex, ""

    def _call(self, what, **more):
        reply = self.post("api", {"do": what, "reviewer": self.tab, "id": self.id} | more)
        if "document" in reply:
            self.id = reply["document"]["id"] if reply["document"] else ""
        return reply

    def next(self):
        return self._call("next")

    def act(self, verb, path, **more):
        return self._call("act", action={"verb": verb, "path": path} | more)

    def undo(self):
        return self._call("undo")
