"""Requests a second of `llmconf run`, against what the limits allow and what the bare SDK reaches.

python benchmarks/throughput.py [--requests 6400] [--concurrency 64] [--delay 0.2]

The rate is that of the whole command, less the time to its first result. Documents and replies are synthetic.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import standin
from commands import invoice_text, run_invoices

import llmconf
from llmconf.providers.reply import SampleRequest

CASES = [("openai", 5, 1), ("openai", 1, 1), ("anthropic", 5, 5)]
"""The provider, the samples, and the requests that a document then takes."""


def sdk_ceiling(server: standin.StandIn, sdk: str, samples: int, count: int, concurrency: int) -> float:
    """Return the requests a second of the SDK's own `create`, with nothing scored or stored."""
    client = standin.connect(server, "chat" if sdk == "openai" else "messages")
    request = llmconf.wrap(client).plan(standin.Invoice, invoice_text(0), model="stand-in").request
    body = request.body(SampleRequest(n=samples if sdk == "openai" else 1))
    create = client.chat.completions.create if sdk == "openai" else client.messages.create
    create(**body)
    start = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        sum(pool.map(lambda _: bool(create(**body)), range(count)))
    return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=6400)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--delay", type=float, default=0.2)
    options = parser.parse_args()
    allowed = options.concurrency / options.delay
    print(
        f"{options.concurrency} requests at once and {options.delay:g} s replies allow {allowed:.0f} a second"
    )
    print(f"{'':22}{'llmconf':>9}{'bare SDK':>10}{'of allowed':>12}{'of lower':>10}{'CPU a request':>15}")
    with standin.serve(delay=options.delay) as server:
        for sdk, samples, requests_per_document in CASES:
            ceiling = sdk_ceiling(server, sdk, samples, options.requests // 3, options.concurrency)
            count = options.requests // requests_per_document
            flags = ["--model", f"{sdk}:stand-in", "--samples", samples, "--concurrency", options.concurrency]
            with tempfile.TemporaryDirectory() as folder:
                measured = run_invoices(count, *flags, folder=folder, server=server)
            rate = requests_per_document * (count - 1) / (measured.arrivals[-1] - measured.arrivals[0])
            shares = f"{rate / allowed:12.0%}{rate / min(allowed, ceiling):10.0%}"
            processor_ms = 1000 * measured.processor_seconds / options.requests
            case = f"{sdk}, {samples} samples"
            print(f"{case:22}{rate:9.0f}{ceiling:10.0f}{shares}{processor_ms:12.1f} ms")


if __name__ == "__main__":
    main()
