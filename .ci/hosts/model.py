"""A model on loopback that follows a script. The tool results in a request say which step is next."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apis import Api
from script import Json, Step, Turn, replay, strings


class Model(ThreadingHTTPServer):
    def __init__(self, api: Api, steps: list[Step]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.api, self.steps = api, steps
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self.turn: Turn | None = None

    def answer(self, request: Json) -> list[Json | str]:
        tools = self.api.tools(request)
        # A request with no tools is the host's own business, such as a title.
        if not tools:
            return self.api.say("Done.")
        self.requests.append(request)
        received = self.api.results(request)
        results, call = replay(self.steps, tools, received)
        if call:
            return self.api.call(f"call_{len(received)}", *call)
        first = self.requests[0]
        self.turn = Turn("\n".join(strings(first)), self.api.tools(first), results)
        return self.api.say("Done.")


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        self.reply("application/json", '{"data": [], "models": []}')

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path.partition("?")[0].endswith(self.server.api.path):
            events = self.server.answer(json.loads(body))
            self.reply("text/event-stream", "".join(map(frame, events)))
        else:
            self.reply("application/json", '{"input_tokens": 1, "totalTokens": 1}')

    def reply(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def frame(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def scripted(api: Api, steps: list[Step]) -> Iterator[Model]:
    with Model(api, steps) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
