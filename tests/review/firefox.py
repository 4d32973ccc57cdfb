"""Drive Firefox through WebDriver BiDi, which it speaks itself, with no driver program."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

ENTER, ALT, CONTROL, TAB, F1 = "\ue007", "\ue00a", "\ue009", "\ue004", "\ue031"
_TIMEOUT_SECONDS = 90

# Firefox's automation mode already turns off updates and telemetry. It must look up no name at all.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,",
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
_UNTIL = """new Promise((resolve) => {
    const look = () => (%s) ? resolve() : setTimeout(look, 10);
    look();
})"""


@contextmanager
def running_firefox(program, profile):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(
                f"{address}/session", proxy=None, max_size=None, open_timeout=_TIMEOUT_SECONDS
            ) as socket:
                yield Firefox(socket)
        finally:
            process.kill()


class Firefox:
    def __init__(self, socket):
        self._socket, self._sent = socket, 0
        self.errors = []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": 1366, "height": 680})

    def send(self, method, **parameters):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv(_TIMEOUT_SECONDS))).get("id") != self._sent:
            if (
                reply["params"]["type"] == "javascript"
                and reply["params"]["source"].get("context") == self.tab
            ):
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def evaluate(self, expression):
        as_json = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        reply = self.send(
            "script.evaluate", expression=as_json, target={"context": self.tab}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def until(self, condition):
        self.evaluate(_UNTIL % condition)

    def type(self, keys, holding=None):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            actions = [{"type": "keyDown", "value": holding}, *actions, {"type": "keyUp", "value": holding}]
        self._perform("key", actions)

    def click(self, x, y, times=1):
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self._perform("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *press * times])

    def _perform(self, device, actions):
        self.send(
            "input.performActions",
            context=self.tab,
            actions=[{"type": device, "id": device, "actions": actions}],
        )
