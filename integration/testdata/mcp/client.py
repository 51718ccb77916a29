"""Calls tools with the official Python client: TRANSPORT TARGET, then a JSON call to a line on stdin."""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamablehttp_client


def connect(transport: str, target: str) -> Any:
    headers = {"Authorization": "Bearer " + os.environ["MAGPIE_TOKEN"]}
    if transport == "stdio":
        return stdio_client(StdioServerParameters(command=target, args=["stdio"], env=dict(os.environ)))
    if transport == "sse":
        return sse_client(target + "/sse", headers=headers)
    return streamablehttp_client(target + "/mcp", headers=headers)


async def main() -> None:
    async with connect(sys.argv[1], sys.argv[2]) as streams, ClientSession(streams[0], streams[1]) as session:
        await session.initialize()
        listed = {tool.name for tool in (await session.list_tools()).tools}
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            if call["name"] not in listed:
                sys.exit(f"{call['name']} is not listed")
            result = await session.call_tool(call["name"], call["arguments"])
            print(result.model_dump_json(exclude_none=True), flush=True)


asyncio.run(main())
