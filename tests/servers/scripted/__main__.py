"""An MCP server that does what a plan says, faults included.

    scripted TRANSPORT PLAN LOG

TRANSPORT is `stdio`, `http` (answers in event streams), `json` (streamable HTTP with plain answers)
or `sse` (legacy). `plan.py` describes the plan. Each message that arrives is appended to LOG.
"""

import json
import os
import sys
import threading
from pathlib import Path

from plan import Channel, Server


class Stdout(Channel):
    lock = threading.Lock()

    def write(self, text: str, is_last: bool = False) -> None:
        with self.lock:
            print(text, flush=True)

    def close(self) -> None:
        os.close(1)


def serve_stdio(server: Server) -> None:
    server.note({"method": "start", "pid": os.getpid()})
    server.follow(server.plan.get("start", []), {}, Stdout())
    for line in sys.stdin.buffer:
        message = json.loads(line)
        steps = server.receive(message, {})
        # Only what waits gets a thread, so that the rest is answered in order.
        if any(step.keys() & {"sleep", "until", "ask", "times"} for step in steps):
            work = (steps, message, Stdout())
            threading.Thread(target=server.follow, args=work, daemon=True).start()
        else:
            server.follow(steps, message, Stdout())
    server.follow(server.plan.get("end", []), {}, Stdout())
    os._exit(0)


transport, plan_path, log_path = sys.argv[1:]
scripted = Server(json.loads(Path(plan_path).read_text(encoding="utf-8")), Path(log_path))
if transport == "stdio":
    serve_stdio(scripted)
else:
    from web import serve_http

    serve_http(scripted, transport)
