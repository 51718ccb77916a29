"""Does from chat what AstrBot's dashboard does: install a zip, and switch a plugin off."""

from collections.abc import AsyncIterator

from astrbot.api.event import AstrMessageEvent, MessageEventResult, filter
from astrbot.api.star import Star


class Probe(Star):
    @filter.command("install")
    async def install(self, event: AstrMessageEvent, path: str) -> AsyncIterator[MessageEventResult]:
        await self.context._star_manager.install_plugin_from_file(path)
        yield event.plain_result("installed")

    @filter.command("unload")
    async def unload(self, event: AstrMessageEvent) -> AsyncIterator[MessageEventResult]:
        await self.context._star_manager.turn_off_plugin("astrbot_plugin_magpie")
        yield event.plain_result("unloaded")
