"""Finding magpie and starting it, and taking over the settings of AstrBot-MCP's plugin."""

import asyncio
import importlib.util
import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from astrbot.api import AstrBotConfig, logger

OLD_PLUGIN = "astrbot_plugin_mcp_bridge"


@dataclass
class Plan:
    """What `magpie plugin-plan` prints. The defaults describe a magpie that runs elsewhere."""

    env: dict[str, str] = field(default_factory=dict)
    server: str = "magpie"
    names: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def find_magpie(setting: str) -> str:
    if setting:
        if found := shutil.which(os.path.expanduser(setting)):
            return found
        raise FileNotFoundError(f"the command setting names {setting}, which is not a program")
    folders = [Path(__file__).parent]
    if (wheel := importlib.util.find_spec("magpie_mcp")) and wheel.origin:
        folders.append(Path(wheel.origin).parent)
    for folder in folders:
        binary = folder / "bin" / ("magpie.exe" if os.name == "nt" else "magpie")
        if binary.is_file():
            if not os.access(binary, os.X_OK):
                binary.chmod(0o755)  # AstrBot unpacks a zip without its modes
            return str(binary)
    if found := shutil.which("magpie"):
        return found
    raise FileNotFoundError("magpie was not found; install the plugin's zip for this platform, or set command or url")


async def read_plan(magpie: str, settings: str, home: Path) -> Plan:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(magpie, "plugin-plan", settings, home, stdout=pipe, stderr=pipe)
    out, err = await process.communicate()
    if process.returncode:
        raise RuntimeError(err.decode(errors="replace").strip())
    plan = Plan(**json.loads(out))
    for warning in plan.warnings:
        logger.warning(warning)
    return plan


def adopt_old_settings(config: AstrBotConfig, home: Path) -> None:
    """Copies them once, over the settings that are still at their defaults."""
    old_file = Path(config.config_path).with_name(f"{OLD_PLUGIN}_config.json")
    done = home / "old_settings_adopted"
    if done.exists() or not old_file.is_file():
        return
    try:
        old = json.loads(old_file.read_bytes())
    except ValueError:
        logger.error(f"{old_file} is not valid JSON, so its settings were not taken over")
        return
    if "servers" not in old and "servers_json" not in old:
        return  # an unrelated plugin has the same name
    _adopt(config, old, config.schema)
    config.save_config()
    done.touch()
    logger.warning(f"Took over the settings of {OLD_PLUGIN}. Disable that plugin: both answer /mcp.")


def _adopt(settings: dict[str, Any], old: dict[str, Any], schema: dict[str, Any]) -> None:
    for key in schema.keys() & old.keys():
        if schema[key]["type"] == "object":
            _adopt(settings[key], old[key], schema[key]["items"])
        elif settings[key] == schema[key].get("default", []):
            settings[key] = old[key]
