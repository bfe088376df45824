"""An MCP server whose tool `export` gives that many bytes of JSON, as text or also as structured content."""

import json
import sys
from typing import Any

RECORD = '{"id":1234567,"name":"A customer","tags":["new","paid"],"total":12.5}'


def answer(method: str, params: dict[str, Any]) -> str:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "export", "version": "1"}}
        return json.dumps({"result": {"protocolVersion": "2025-11-25", **about}})
    if method == "tools/list":
        tool = {"name": "export", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        return json.dumps({"result": {"tools": [tool]}})
    if method != "tools/call":
        return json.dumps({"error": {"code": -32601, "message": "No such method."}})
    text = '{"records":[' + ",".join([RECORD] * (params["arguments"]["bytes"] // len(RECORD))) + "]}"
    structured = f',"structuredContent":{text}' if params["arguments"].get("structured") else ""
    return '{"result":{"content":' + json.dumps([{"type": "text", "text": text}]) + structured + "}}"


for request in map(json.loads, sys.stdin):
    if "id" in request:
        fields = answer(request["method"], request.get("params", {}))[1:]
        print(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{fields}', flush=True)
