"""Drives the mock of the Batch APIs with the providers' own packages, which check each answer against their types."""

import json
import sys
from pathlib import Path

from anthropic import Anthropic
from openai import OpenAI
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

base_url, plan = sys.argv[1], Path(sys.argv[2])
QUESTIONS = ["one", "bad", "expire", "two"]


def asking(question):
    return [{"role": "user", "content": question}]


def on_openai(client, endpoint, field, text_of):
    bodies = [{"model": "mock", field: asking(f"{question} {field}")} for question in QUESTIONS]
    lines = [
        {"custom_id": f"r{n}", "method": "POST", "url": endpoint, "body": it} for n, it in enumerate(bodies)
    ]
    file = client.files.create(file=("in.jsonl", "\n".join(map(json.dumps, lines)).encode()), purpose="batch")
    assert [it.filename for it in client.files.list(purpose="batch")] == ["in.jsonl"]

    def create():
        return client.batches.create(
            input_file_id=file.id, endpoint=endpoint, completion_window="24h", metadata={"a": "b"}
        )

    batch = client.batches.retrieve(create().id)
    assert (batch.status, batch.request_counts.completed, batch.request_counts.failed) == ("expired", 2, 2)
    output, errors = (
        [json.loads(line) for line in client.files.content(it).text.splitlines()]
        for it in [batch.output_file_id, batch.error_file_id]
    )
    assert {it["custom_id"]: text_of(it["response"]["body"])[:3] for it in output} == {
        "r0": "ONE",
        "r3": "TWO",
    }
    assert [errors[0]["error"]["code"], errors[1]["response"]["status_code"]] == ["batch_expired", 400]
    plan.write_text('{"working": true}')
    assert client.batches.cancel(create().id).status == "cancelled"
    plan.unlink()
    assert client.files.delete(file.id).deleted


def on_anthropic(batches):
    params = [{"model": "mock", "max_tokens": 9, "messages": asking(question)} for question in QUESTIONS]
    requests = [{"custom_id": f"r{n}", "params": it} for n, it in enumerate(params)]
    batch = batches.create(requests=requests)
    assert (batch.processing_status, batch.request_counts.processing) == ("in_progress", 4)
    results = {it.custom_id: it.result for it in batches.results(batch.id)}
    assert [results[f"r{n}"].type for n in range(4)] == ["succeeded", "errored", "expired", "succeeded"]
    assert results["r0"].message.content[0].text == "ONE"
    assert results["r1"].error.error.type == "invalid_request_error"
    plan.write_text('{"working": true}')
    for _ in range(2):
        assert batches.cancel(batches.create(requests=requests).id).request_counts.canceled == 2
    assert [it.id for it in batches.list()][2:] == [batch.id]
    assert batches.delete(batch.id).id == batch.id


openai = OpenAI(base_url=base_url, api_key="test-key", _strict_response_validation=True)
on_openai(
    openai,
    "/v1/chat/completions",
    "messages",
    lambda it: ChatCompletion.model_validate(it).choices[0].message.content,
)
on_openai(openai, "/v1/responses", "input", lambda it: Response.model_validate(it).output_text)
assert [batch.metadata for batch in openai.batches.list()] == [{"a": "b"}] * 4
on_anthropic(
    Anthropic(
        base_url=base_url.removesuffix("/v1"), api_key="test-key", _strict_response_validation=True
    ).messages.batches
)
