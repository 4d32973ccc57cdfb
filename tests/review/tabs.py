"""Call the review server as one browser tab does."""

import uuid


class Tab:
    """`post(path, json)` sends a request as a signed-in person, and returns the reply's JSON."""

    def __init__(self, post):
        self.post, self.tab = post, uuid.uuid4().hex
        self.id, self.version = "", ""
        self.skipped, self.steps = [], []

    def call(self, what, **more):
        reply = self.post("api", {"do": what, "tab": self.tab} | more)
        if "document" in reply:
            self.id = reply["document"]["id"] if reply["document"] else ""
        if "progress" in reply and more.get("id", self.id) == self.id:
            self.version = reply["progress"]["version"]
        return reply

    def next(self):
        return self.call("next", skipped=self.skipped)

    def skip(self):
        self.skipped.append(self.id)
        return self.next()

    def open(self, extraction_id, **more):
        return self.call("open", id=extraction_id, **more)

    def act(self, verb, path, **more):
        step, action = uuid.uuid4().hex, {"verb": verb, "path": path} | more
        reply = self.call("act", id=self.id, step=step, version=self.version, action=action)
        if reply.get("changed"):
            self.steps.append((self.id, step))
        return reply

    def undo(self):
        extraction_id, undone = self.steps.pop()
        return self.call("undo", id=extraction_id, step=uuid.uuid4().hex, undone=undone)
