"""The connection to magpie, kept up by one task, as the MCP SDK's contexts require."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from typing import Any

import anyio
from astrbot.api import logger
from mcp import ClientSession, McpError, types

Transport = Callable[[], AbstractAsyncContextManager[tuple[Any, ...]]]

RELIST_SECONDS = 20
ANSWER_SECONDS = 60
RECONNECT_WAIT_SECONDS = 10


class UnavailableError(Exception):
    """magpie gave no answer. The message says whether the call may have run."""


class Link:
    def __init__(self, transport: Transport, on_tools: Callable[[list[types.Tool]], Awaitable[None]]) -> None:
        self.cause = "starting"
        self.tried = asyncio.Event()
        self._transport = transport
        self._on_tools = on_tools
        self._session: ClientSession | None = None
        self._calls: set[asyncio.Task[types.CallToolResult]] = set()
        self._up = asyncio.Event()
        self._wake = asyncio.Event()
        self._closing = False
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        """Returns once a magpie that was started here has stopped, its upstreams included."""
        self._closing = True
        self._wake.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._task, 10)

    async def call(self, name: str, arguments: dict[str, Any], meta: dict[str, str]) -> types.CallToolResult:
        for _ in range(2):
            if not self._up.is_set():
                self._wake.set()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._up.wait(), RECONNECT_WAIT_SECONDS)
            if self._session is None:
                break
            # Not call_tool, which lists all tools again before each call of a hidden one.
            params = types.CallToolRequestParams.model_validate({"name": name, "arguments": arguments, "_meta": meta})
            request = types.ClientRequest(types.CallToolRequest(params=params))
            call = asyncio.create_task(self._session.send_request(request, types.CallToolResult))
            self._calls.add(call)
            try:
                await asyncio.wait([call])
                if call.cancelled():
                    raise UnavailableError("magpie stopped during the call, which may or may not have run")
                return call.result()
            except (anyio.ClosedResourceError, anyio.BrokenResourceError):
                self._up.clear()  # nothing was sent, so trying again is safe
            except McpError as error:
                self._wake.set()
                raise UnavailableError(f"magpie gave no result, and the call may or may not have run: {error}") from None
            finally:
                self._calls.discard(call)
                call.cancel()
        raise UnavailableError(f"magpie is not connected: {self.cause}")

    async def _run(self) -> None:
        pause = 1.0
        while not self._closing:
            try:
                await self._serve()
            except Exception as error:  # whatever broke, the remedy is to connect again
                self.cause = _innermost(error)
                logger.warning(f"magpie is not connected: {self.cause}")
            was_up, self._session = self._session is not None, None
            self._up.clear()
            self.tried.set()
            for call in self._calls:
                call.cancel()
            pause = 0.2 if was_up else min(pause * 2, 30)
            await self._sleep(pause)

    async def _serve(self) -> None:
        async with (
            self._transport() as streams,
            ClientSession(streams[0], streams[1], message_handler=self._on_message) as session,
        ):
            await asyncio.wait_for(session.initialize(), ANSWER_SECONDS)
            while not self._closing:
                # Listing again now and then also shows that magpie is alive.
                request = types.ClientRequest(types.ListToolsRequest())
                listed = await session.send_request(request, types.ListToolsResult, timedelta(seconds=ANSWER_SECONDS))
                await self._on_tools(listed.tools)
                self._session, self.cause = session, ""
                self._up.set()
                self.tried.set()
                await self._sleep(RELIST_SECONDS)

    async def _on_message(self, message: object) -> None:
        if isinstance(getattr(message, "root", None), types.ToolListChangedNotification):
            self._wake.set()

    async def _sleep(self, seconds: float) -> None:
        if not self._closing:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), seconds)
        self._wake.clear()


def _innermost(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # An HTTP error's own text quotes the URL, which may hold a token.
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"HTTP {status}; check the url and token settings"
    return str(error) or type(error).__name__
