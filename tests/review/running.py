"""A review server in a thread of the test's own process."""

import threading

from llmconf._review.server import Server, create_app
from llmconf._spreadsheets import Conventions


class RunningServer:
    def __init__(self, database):
        self.database, self.port = database, 0
        self.start()

    def start(self, token="token"):
        """After `stop`, this listens on the same port again, with nothing left in memory."""
        self._server = Server(create_app(self.database, None, Conventions(), token), "127.0.0.1", self.port)
        self.port = self._server.port
        self.url = f"http://127.0.0.1:{self.port}/?token={token}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01])
        self._thread.start()

    def stop(self):
        self._server.shutdown()
        self._thread.join()
