"""A stdio MCP server that starts fast and writes down each call as it arrives.

    ledger.py LOG          the tools `read`, `put` and `send`
    ledger.py --many N     N tools with varied names and descriptions

Every tool answers with its arguments, and obeys `sleep_ms`, `fail` and `die`. With `receipt`, the answer and the
log also have a `receipt` that no other call gets, which holds the server's TZ.

A file LOG.fault, such as `hold 3`, makes something happen once the third `send` has been written down. `hold` stops the
server until that file, renamed LOG.held, is deleted; `error` answers with a JSON-RPC error; `die` exits.
The server refuses to start while LOG.down exists, and holds a shared lock on LOG.lock, if there is one, while it runs.
"""

import fcntl
import json
import os
import sys
import threading
import time
from typing import Any

Json = dict[str, Any]

VERBS = ["get", "list", "create", "update", "delete", "search", "export", "archive", "share", "count"]
NOUNS = ["invoice", "customer", "ticket", "email", "event", "file", "order", "weather", "photo", "song"]

stdout_lock = threading.Lock()


def tool(name: str, description: str, **hints: bool) -> Json:
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": hints,
    }


def numbered_tool(number: int) -> Json:
    verb, noun, region = VERBS[number % 10], NOUNS[number // 10 % 10], number // 100
    description = f"{verb.capitalize()} {noun} records in region {region}."
    return tool(f"{verb}_{noun}_{region}", description, readOnlyHint=True)


def reply(request: Json, **outcome: Json) -> None:
    line = json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})
    with stdout_lock:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


def answer(request: Json, arguments: Json) -> None:
    if "sleep_ms" in arguments:
        time.sleep(arguments["sleep_ms"] / 1000)
    if arguments.get("die"):
        print("the ledger was told to die", file=sys.stderr, flush=True)
        os._exit(1)
    text = json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
    content = [{"type": "text", "text": text}]
    reply(request, result={"content": content, "isError": bool(arguments.get("fail"))})


def take_fault(log_path: str, sends: int) -> str:
    try:
        with open(log_path + ".fault", encoding="utf-8") as plan:
            fault, after = plan.read().split()
    except FileNotFoundError:
        return ""
    if sends != int(after):
        return ""
    os.rename(log_path + ".fault", log_path + ".held")
    while fault == "hold" and os.path.exists(log_path + ".held"):
        time.sleep(0.003)
    if fault == "die":
        os._exit(1)
    return fault


def serve(tools: list[Json], log_path: str) -> None:
    sends = 0
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" not in request:
            continue
        method, params = request["method"], request.get("params", {})
        if method == "initialize":
            greeting = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "ledger", "version": "1"},
            }
            reply(request, result=greeting)
        elif method == "tools/list":
            reply(request, result={"tools": tools})
        elif method == "tools/call":
            arguments = params.get("arguments", {})
            if arguments.get("receipt"):
                arguments["receipt"] = f"{os.urandom(6).hex()} in {os.environ.get('TZ')}"
            with open(log_path, "a", encoding="utf-8") as log:
                log.write(json.dumps({"tool": params["name"], "arguments": arguments}) + "\n")
            sends += params["name"] == "send"
            if params["name"] == "send" and take_fault(log_path, sends) == "error":
                reply(request, error={"code": -32602, "message": "Invalid tools/call result"})
            elif "sleep_ms" in arguments:
                threading.Thread(target=answer, args=(request, arguments), daemon=True).start()
            else:
                answer(request, arguments)
        else:
            reply(request, error={"code": -32601, "message": "Method not found"})


if sys.argv[1] == "--many":
    serve([numbered_tool(number) for number in range(int(sys.argv[2]))], os.devnull)
elif os.path.exists(sys.argv[1] + ".down"):
    sys.exit("the ledger is down")
else:
    if os.path.exists(sys.argv[1] + ".lock"):
        fcntl.flock(os.open(sys.argv[1] + ".lock", os.O_RDONLY), fcntl.LOCK_SH)
    serve(
        [
            tool("read", "Reads something.", readOnlyHint=True),
            tool("put", "Stores something, and may be repeated.", idempotentHint=True),
            tool("send", "Sends something."),
        ],
        sys.argv[1],
    )
