"""The scripted endpoint with injected failures, a hard rate limit or an outage.

python unreliable_model.py --fail 0.2     fails that fraction of requests: 429, 500, connection reset, truncated stream
python unreliable_model.py --rate 50      returns 429, without Retry-After, above that many requests per second
python unreliable_model.py --rate 50 --burst 1                the same, but with no burst
python unreliable_model.py --outage 300 --outage-after 500    is down for 300 s after 500 responses

An outage has three equal phases: status 502, refused connections, and connection resets.
"""

import argparse
import asyncio
import math
import random
import re
import time

from scripted_model import ScriptedModel

FAILURES = ["429", "500", "reset", "truncated"]


class UnreliableModel(ScriptedModel):
    def __init__(self, failure_probability: float, requests_per_sec: float, burst: float) -> None:
        super().__init__()
        self.failure_probability, self.requests_per_sec, self.burst = failure_probability, requests_per_sec, burst
        self.rng = random.Random(0)
        self.bucket_tokens, self.last_refill_time = burst, time.monotonic()
        self.outage_outcome: str | None = None
        self.first_request_time = math.inf

    def record_outcome(self, outcome: str) -> None:
        now = time.monotonic()
        self.first_request_time = min(self.first_request_time, now)
        self.stats["active_ms"] = round(1000 * (now - self.first_request_time))
        self.stats[f"outcome:{outcome}"] += 1

    def choose_outcome(self) -> str:
        """Return "ok", "502" or one of `FAILURES` for the next request. The rate limit is a token bucket."""
        if self.outage_outcome:
            return self.outage_outcome
        if self.requests_per_sec:
            now = time.monotonic()
            refill_tokens = (now - self.last_refill_time) * self.requests_per_sec
            self.bucket_tokens = min(self.burst, self.bucket_tokens + refill_tokens)
            self.last_refill_time = now
            if self.bucket_tokens < 1:
                return "429"
            self.bucket_tokens -= 1
        if self.rng.random() < self.failure_probability:
            return self.rng.choice(FAILURES)
        return "ok"

    async def handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                length_match = re.search(r"content-length:\s*(\d+)", head, re.IGNORECASE)
                body = await reader.readexactly(int(length_match[1]) if length_match else 0)
                path = head.split()[1]
                outcome = "ok"
                if path.endswith("/chat/completions"):
                    outcome = self.choose_outcome()
                    self.record_outcome(outcome)
                if outcome == "reset":
                    return writer.transport.abort()
                if outcome.isdigit():
                    status, content_type = f"{outcome} Error", "application/json"
                    response_body = b'{"error": {"message": "try later"}}'
                else:
                    status, content_type, response_body = await self.route_request(path, body)
                # A truncated response has no Content-Length, so the client can detect truncation only from the body.
                if outcome == "truncated":
                    framing_header = "Connection: close"
                    response_body = response_body[: self.rng.randrange(len(response_body) // 2)]
                else:
                    framing_header = f"Content-Length: {len(response_body)}"
                writer.write(f"HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\n{framing_header}\r\n\r\n".encode())
                writer.write(response_body)
                await writer.drain()
                if outcome == "truncated":
                    return None
        except asyncio.IncompleteReadError, ConnectionError:
            return None
        finally:
            writer.close()


async def start_server(model: UnreliableModel, port: int = 0) -> asyncio.Server:
    return await asyncio.start_server(model.handle_connection, "127.0.0.1", port, backlog=4096)


async def run_outage(model: UnreliableModel, server: asyncio.Server, duration_sec: float) -> asyncio.Server:
    """Fail all requests for `duration_sec`, and return the server that then listens on the port of `server`."""
    port = server.sockets[0].getsockname()[1]
    model.outage_outcome = "502"
    await asyncio.sleep(duration_sec / 3)
    # Connections that are still open are reset when they are used.
    model.outage_outcome = "reset"
    server.close()
    await asyncio.sleep(duration_sec / 3)
    server = await start_server(model, port)
    await asyncio.sleep(duration_sec / 3)
    model.outage_outcome = None
    return server


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fail", type=float, default=0)
    parser.add_argument("--rate", type=float, default=0)
    parser.add_argument("--burst", type=float, help="default: one second of --rate")
    parser.add_argument("--outage", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--outage-after", type=int, default=0, metavar="RESPONSES")
    arguments = parser.parse_args()
    model = UnreliableModel(arguments.fail, arguments.rate, arguments.burst or arguments.rate)
    server = await start_server(model)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    if arguments.outage:
        while model.stats["outcome:ok"] < arguments.outage_after:
            await asyncio.sleep(0.01)
        server = await run_outage(model, server, arguments.outage)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
