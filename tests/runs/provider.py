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


def model_data(number, wrong):
    return invoice(number)["truth"] | ({"total": number + 900.25} if wrong else {})


def recorded(number):
    """Every sample misreads one total in ten."""
    rng = random.Random(number)
    samples = [model_data(number, number % 10 == 0 or rng.random() < 0.1) for _ in range(5)]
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
        self.lost_responses = 0
        """This many new batches are made, but answered with an error."""

    def handle_error(self, *_):
        """Some tests kill the client."""

    def answer(self, path, body):
        self.requests.append(body)
        scripted, number = self.rule(body), number_in(body)
        if isinstance(scripted, str):
            return scripted, None
        if isinstance(scripted, Fault):
            return scripted.status, fault_body(scripted)
        wrong = number % (20 if "new" in body["model"] else 5) == 0
        answers = [scripted or Answer(model_data(number, wrong))] * body.get("n", 1)
        self.paid.extend([number] * len(answers))
        return 200, reply_body(api_at(path), body, answers)

    def route(self, method, path, content):
        if path.startswith("/v1/files"):
            return 200, self._files_api(method, path, content)
        if "batches" not in path:
            return self.answer(path, json.loads(content))
        if method == "POST":
            return self._create_batch(path, json.loads(content))
        if path.endswith("batches"):
            return 200, {"data": list(self.batches.values())[::-1], "has_more": False}
        name = re.search(r"batch_\d+", path)[0]
        if name not in self.batches:
            return 404, {}
        return 200, self.files[name] if path.endswith("results") else self._batch(name)

    def _files_api(self, method, path, content):
        if method == "POST":
            return {
                "id": self._file([json.loads(line) for line in content.splitlines() if line.startswith(b"{")])
            }
        name = re.search(r"file_\d+", path)[0]
        return self.files[name] if method == "GET" else {"deleted": bool(self.files.pop(name))}

    def _create_batch(self, path, request):
        name = f"batch_{len(self.batches)}"
        run = self._anthropic if "messages" in path else self._openai
        self.batches[name] = {"id": name} | run(name, request)
        if self.lost_responses:
            self.lost_responses -= 1
            return 502, {}
        return 200, self._batch(name)

    def _batch(self, name):
        waiting = {"status": "in_progress", "processing_status": "in_progress"}
        return self.batches[name] | (waiting if self.running else {})

    def _file(self, lines):
        self.files[name := f"file_{time.monotonic_ns()}"] = lines
        return name

    def _openai(self, name, request):
        batch = request | {"created_at": int(time.time()), "status": "completed"}
        lines = self.files[request["input_file_id"]]
        if code := self.refuse_batch(lines):
            return batch | {"status": "failed", "errors": {"data": [{"code": code, "message": code}]}}
        files = {"output_file_id": [], "error_file_id": []}
        for line in reversed(lines):
            status, body = self.answer(line["url"], line["body"])
            result = {"response": {"status_code": status, "body": body}, "error": None}
            if body is None:
                batch["status"] = status
                result = {"response": None, "error": {"code": f"batch_{status}", "message": "Not run."}}
            files["output_file_id" if status == 200 else "error_file_id"].append(
                {"custom_id": line["custom_id"]} | result
            )
        return batch | {key: self._file(lines) for key, lines in files.items() if lines}

    def _anthropic(self, name, request):
        results = self.files[name] = []
        for line in reversed(request["requests"]):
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
