"""A server on FastMCP."""

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError

server = FastMCP("fast", instructions="Add before you guess.")


@server.tool(annotations={"readOnlyHint": True})
def add(a: int, b: int | None) -> int:
    return a + (100 if b is None else b)


@server.tool
def fail() -> str:
    raise ToolError("on purpose")


@server.tool(annotations={"readOnlyHint": True})
async def greet(ctx: Context) -> str:
    return f"Hello, {(await ctx.elicit('Your name?', response_type=str)).data}"


server.run(show_banner=False)
