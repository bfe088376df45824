"""What the mock's model answers, on each wire.

It calls the tool `send` once if it is offered, and then gives the question back in capitals. A question that starts
with `bad` is always refused with a 400. One that starts with `busy` fails once with a 500, and `expire` expires once.
The answer to `half` reaches the token limit. A JSON object comes back as it is.
"""

import json
from typing import Any

Json = dict[str, Any]


def conversation(body: Json) -> tuple[str, int]:
    """The question, and how many messages there are."""
    messages = body.get("messages") or body["input"]
    content = next(message["content"] for message in messages if message.get("role") == "user")
    return content if isinstance(content, str) else content[0]["text"], len(messages)


def reply(path: str, body: Json) -> Json:
    question, length = conversation(body)
    calls = [{"id": question}] if body.get("tools") and length < 3 else []
    text = "" if calls else question if question.startswith("{") else question.upper()
    is_cut = question == "half"
    common = {"id": "reply", "model": body["model"]}
    if path.endswith("/messages"):
        blocks = [{"type": "tool_use", "id": "call_1", "name": "send", "input": given} for given in calls]
        return common | {
            "type": "message",
            "role": "assistant",
            "content": blocks or [{"type": "text", "text": text}],
            "stop_reason": "tool_use" if calls else "max_tokens" if is_cut else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }
    functions = [{"name": "send", "arguments": json.dumps(given)} for given in calls]
    if path.endswith("/responses"):
        items = [{"type": "function_call", "call_id": "call_1", **function} for function in functions]
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {
            "type": "message",
            "id": "item",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        return common | {
            "object": "response",
            "created_at": 0,
            "status": "incomplete" if is_cut else "completed",
            "output": items or [message],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 10,
                "output_tokens": 5,
                "total_tokens": 15,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }
    asked = [{"id": "call_1", "type": "function", "function": function} for function in functions]
    said = {"role": "assistant", "content": text, "tool_calls": asked}
    reason = "tool_calls" if calls else "length" if is_cut else "stop"
    return common | {
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": said, "finish_reason": reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


def error(status: int, message: str, code: str | None = None) -> Json:
    kind = "invalid_request_error" if status < 500 else "api_error"
    return {"type": "error", "error": {"type": kind, "message": message} | ({"code": code} if code else {})}
