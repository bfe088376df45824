"""What the scripted server does, on any transport.

A plan may have:

- `revision`, `capabilities`, `tools` (names or whole tools; by default `read` and `send`);
- `start` and `end`: steps for when the process starts, and when its stdin closes;
- `on`: by method, a list of steps for each time that it comes. The last list is used again. The
  count is taken from the log, so it goes on across restarts.

`Server.follow` has the steps. In any of them `"$id"` and `"$token"` are the request's id and
progress token, `{"$repeat": [text, n]}` is a long text, and `{"$nested": n}` is n arrays deep.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODERN = "2026-07-28"
TOOLS = [{"name": "read", "annotations": {"readOnlyHint": True}}, "send"]


class Channel:
    """The way back to the client, for one message of its."""

    def write(self, text: str, is_last: bool = False) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def hold(self) -> None:
        """Leaves the request unanswered."""

    def respond(self, status: int, body: str = "", headers: Json | None = None) -> None:
        raise NotImplementedError


def filled(value: Any, request: Json) -> Any:
    match value:
        case "$id":
            return request["id"]
        case "$token":
            return request["params"]["_meta"]["progressToken"]
        case {"$repeat": [text, times]}:
            return text * times
        case {"$nested": depth}:
            return json.loads("[" * depth + "]" * depth)
        case dict():
            return {key: filled(field, request) for key, field in value.items()}
        case list():
            return [filled(item, request) for item in value]
    return value


def listed(tool: Any) -> Json:
    return {"inputSchema": {"type": "object"}, **({"name": tool} if isinstance(tool, str) else tool)}


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


class Server:
    def __init__(self, plan: Json, log: Path) -> None:
        self.plan, self.log = plan, log
        self.revision = plan.get("revision", "2025-11-25")
        self.replies: queue.Queue[Json] = queue.Queue()
        self.lock = threading.Lock()
        earlier = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        self.counts = Counter[str](json.loads(line)["method"] for line in earlier)

    def note(self, entry: Json) -> int:
        """Logs an entry, and says how many of its method came before."""
        with self.lock, self.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")
            self.counts[entry["method"]] += 1
            return self.counts[entry["method"]] - 1

    def receive(self, message: Json, details: Json) -> list[Json]:
        """The steps for a message."""
        entry = {"method": "reply", **message, **details}
        earlier = self.note(entry)
        if "method" not in message:
            self.replies.put(message)
            return []
        turns = self.plan.get("on", {}).get(entry["method"], [[{"usual": True}]])
        steps: list[Json] = turns[min(earlier, len(turns) - 1)]
        return steps

    def usual(self, request: Json) -> list[Json]:
        capabilities = self.plan.get("capabilities", {"tools": {}})
        is_modern = self.revision == MODERN
        meta = request.get("params", {}).get("_meta", {})
        if "id" not in request:
            return []
        if is_modern and meta.get("io.modelcontextprotocol/protocolVersion") != MODERN:
            return [{"error": {"code": -32022, "message": f"Only {MODERN} is supported"}}]
        match request["method"]:
            case "server/discover" if is_modern:
                return [{"result": {"supportedVersions": [MODERN], "capabilities": capabilities}}]
            case "initialize":
                info = {"name": "scripted", "version": "1"}
                greeting = {"protocolVersion": self.revision, "capabilities": capabilities}
                return [{"result": {**greeting, "serverInfo": info}}]
            case "tools/list":
                return [{"tools": self.plan.get("tools", TOOLS)}]
            case "tools/call":
                return [{"text": f"{request['params']['name']} ran"}]
            case "subscriptions/listen":
                return [{"notify": "notifications/subscriptions/acknowledged"}, {"hold": True}]
        return [{"error": {"code": -32601, "message": "Method not found"}}]

    def follow(self, steps: list[Json], request: Json, channel: Channel) -> None:
        def send(message: Json, is_last: bool = False) -> None:
            channel.write(json.dumps({"jsonrpc": "2.0", **message}), is_last)

        def answer(result: Any) -> None:
            send({"id": request["id"], "result": result}, is_last=True)

        reply: Json = {}
        for step in filled(steps, request):
            match step:
                case {"usual": True}:
                    self.follow(self.usual(request), request, channel)
                case {"result": result}:
                    answer(result)
                case {"text": text}:
                    answer(text_result(text))
                case {"tools": tools, **rest}:
                    answer({"tools": [listed(tool) for tool in tools], **rest})
                case {"pages": count}:
                    page = int(request["params"].get("cursor", 0))
                    more = {"nextCursor": str(page + 1)} if page + 1 < count else {}
                    answer({"tools": [listed(f"tool_{page}")], **more})
                case {"error": error}:
                    send({"id": request["id"], "error": error}, is_last=True)
                case {"notify": method, **params}:
                    send({"method": method, "params": params})
                case {"ask": method, **params}:
                    send({"id": "question", "method": method, "params": params})
                    reply = self.replies.get()
                case {"tell_reply": True}:
                    answer(text_result(json.dumps(reply)))
                case {"json": value}:
                    channel.write(json.dumps(value))
                case {"raw": text}:
                    channel.write(text.replace("$id", json.dumps(request.get("id"))))
                case {"times": times, "steps": repeated}:
                    self.follow(repeated * times, request, channel)
                case {"stderr": text}:
                    print(text, file=sys.stderr, flush=True)
                case {"sleep": seconds}:
                    time.sleep(seconds)
                case {"block": seconds}:  # Unlike `sleep`, this holds up the next message on stdio.
                    time.sleep(seconds)
                case {"until": name}:
                    while not (self.log.parent / name).exists():
                        time.sleep(0.01)
                case {"ignore": name}:
                    signal.signal(signal.Signals[name], signal.SIG_IGN)
                case {"exit": code}:
                    os._exit(code)
                case {"close": True}:
                    channel.close()
                case {"hold": True}:
                    channel.hold()
                case {"status": status, "body": dict(body)}:
                    channel.respond(status, json.dumps(body))
                case {"status": status}:
                    channel.respond(status, step.get("body", ""), step.get("headers"))
                case _:
                    raise ValueError(f"unknown step {step}")
