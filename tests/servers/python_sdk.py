"""A server on the Python `mcp` SDK, which speaks every revision up to 2026-07-28.

It serves stdio, or with the argument `http`, streamable HTTP on a loopback port that it prints.
"""

import json
import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp_types import CreateMessageResult, ListRootsResult, SamplingMessage, TextContent
from pydantic import BaseModel, Field

server = MCPServer("python-sdk", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two whole numbers."""
    return a + b


@server.tool()
def total(numbers: list[float]) -> float:
    """Adds a list of numbers."""
    return sum(numbers)


@server.tool()
def revision(ctx: Context) -> str:
    """Says which revision of the protocol is in use."""
    return str(ctx.protocol_version)


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Takes an argument that HTTP clients must repeat in a header."""
    return region


@server.tool()
async def grow(ctx: Context) -> str:
    """Adds the tool `grown`."""
    server.add_tool(lambda: "I am new", name="grown")
    await ctx.notify_tools_changed()
    return "grew"


class Booking(BaseModel):
    guests: int = Field(description="How many people?", ge=1)


def ask_booking() -> Elicit[Booking]:
    return Elicit("A table at eight.", Booking)


@server.tool()
def book(booking: Annotated[Booking, Resolve(ask_booking)]) -> str:
    """Books a table, once it knows for how many."""
    return f"booked for {booking.guests}"


@server.tool()
async def ask_directly(ctx: Context) -> str:
    """Asks with a request of its own, which 2026-07-28 has no room for."""
    answer = await ctx.elicit("A table at eight.", Booking)
    return str(answer.data.guests) if answer.action == "accept" else answer.action


def ask_model() -> Sample:
    question = SamplingMessage(role="user", content=TextContent(type="text", text="Name a colour."))
    return Sample([question], max_tokens=20)


@server.tool()
def colour(answer: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
    """Asks the client's model for a colour."""
    return answer.content.text if answer.content.type == "text" else ""


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def roots(listed: Annotated[ListRootsResult, Resolve(ask_roots)]) -> str:
    """Lists the client's roots."""
    return json.dumps([str(root.uri) for root in listed.roots])


@server.resource("note://welcome")
def welcome() -> str:
    """A greeting."""
    return "Welcome!"


@server.resource("person://{name}")
def person(name: str) -> str:
    """What is known of a person."""
    return f"This is {name}."


@server.prompt()
def review(code: str) -> str:
    """Asks for a code review."""
    return f"Review this: {code}"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print("port", listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
else:
    server.run()
