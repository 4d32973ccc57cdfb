"""A loopback server with both providers' plain and batch APIs, which reads synthetic invoices."""

import json
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from llmconf.testing import Answer, Fault
from llmconf.testing._wire import api_at, fault_body, reply_body

SCHEMA = {
    "title": "Invoice",
    "type": "object",
    "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}},
    "required": ["vendor", "total"],
}


def invoice(number):
    truth = {"vendor": f"Shop {number % 7}", "total": number + 0.5}
    text = f"{truth['vendor']}\nInvoice {number}\nTotal {truth['total']:.2f}"
    return {"id": f"d{number}", "text": text, "truth": truth}


def reading(number, wrong):
    return invoice(number)["truth"] | ({"total": number + 900.25} if wrong else {})


def recorded(number):
    """Every sample misreads one total in ten."""
    rng = random.Random(number)
    samples = [reading(number, number % 10 == 0 or rng.random() < 0.1) for _ in range(5)]
    return invoice(number) | {"samples": [{"content": json.dumps(sample)} for sample in samples]}


def number_in(body):
    return int(re.search(r"Invoice (\d+)", json.dumps(body))[1])


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.paid, self.files, self.batches = [], [], {}, {}
        """`paid` has a document's number for each sample that was sent."""
        self.rule = lambda body: None
        """May give a Fault, an Answer, or in a batch "expired" or "cancelled"."""
        self.refuse_batch = lambda lines: None
        """May give the code with which an OpenAI batch fails."""
        self.running = False
        """Batches do not end while this is true."""
        self.lost_answers = 0
        """This many new batches are made, but answered with an error."""

    def handle_error(self, *_):
        """Some tests kill the client."""

    def answer(self, path, body):
        self.requests.append(body)
        said, number = self.rule(body), number_in(body)
        if isinstance(said, str):
            return said, None
        if isinstance(said, Fault):
            return said.status, fault_body(said)
        wrong = number % (20 if "new" in body["model"] else 5) == 0
        answers = [said or Answer(reading(number, wrong))] * body.get("n", 1)
        self.paid.extend([number] * len(answers))
        return 200, reply_body(api_at(path), body, answers)

    def route(self, method, path, content):
        name = re.search(r"(?:batch|file)_\d+|$", path)[0]
        if path == "/v1/files":
            lines = [json.loads(line) for line in content.splitlines() if line.startswith(b"{")]
            return 200, {"id": self._file(lines)}
        if path.startswith("/v1/files/"):
            return 200, self.files[name] if method == "GET" else {"deleted": bool(self.files.pop(name))}
        if "batches" not in path:
            return self.answer(path, json.loads(content))
        if method == "POST":
            name = f"batch_{len(self.batches)}"
            run = self._anthropic if "messages" in path else self._openai
            self.batches[name] = {"id": name} | run(name, json.loads(content))
            if self.lost_answers:
                self.lost_answers -= 1
                return 502, {}
        if not name:
            return 200, {"data": list(self.batches.values())[::-1], "has_more": False}
        if name not in self.batches:
            return 404, {}
        if path.endswith("results"):
            return 200, self.files[name]
        waiting = {"status": "in_progress", "processing_status": "in_progress"}
        return 200, self.batches[name] | (waiting if self.running else {})

    def _file(self, lines):
        self.files[name := f"file_{time.monotonic_ns()}"] = lines
        return name

    def _openai(self, name, given):
        batch = given | {"created_at": int(time.time()), "status": "completed"}
        lines = self.files[given["input_file_id"]]
        if code := self.refuse_batch(lines):
            return batch | {"status": "failed", "errors": {"data": [{"code": code, "message": code}]}}
        files = {"output_file_id": [], "error_file_id": []}
        for line in reversed(lines):
            status, body = self.answer(line["url"], line["body"])
            found = {"response": {"status_code": status, "body": body}, "error": None}
            if body is None:
                batch["status"] = status
                found = {"response": None, "error": {"code": f"batch_{status}", "message": "Not run."}}
            files["output_file_id" if status == 200 else "error_file_id"].append(
                {"custom_id": line["custom_id"]} | found
            )
        return batch | {key: self._file(lines) for key, lines in files.items() if lines}

    def _anthropic(self, name, given):
        results = self.files[name] = []
        for line in reversed(given["requests"]):
            assert re.fullmatch(r"[\w-]{1,64}", line["custom_id"])
            status, body = self.answer("/v1/messages", line["params"])
            result = {"type": "errored", "error": body} if body else {"type": status.replace("ll", "l")}
            result = {"type": "succeeded", "message": body} if status == 200 else result
            results.append({"custom_id": line["custom_id"], "result": result})
        return {
            "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "processing_status": "ended",
            "request_counts": {"succeeded": len(results)},
            "results_url": f"{self.url}/v1/messages/batches/{name}/results",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, body = self.server.route(self.command, self.path.partition("?")[0], content)
        lines = body if isinstance(body, list) else [body]
        sent = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines).encode()
        self.send_response(status)
        for name, value in {"type": "application/json", "length": len(sent)}.items():
            self.send_header(f"content-{name}", value)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(sent)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def serve(provider):
    threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
