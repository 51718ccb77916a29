"""Builds magpie's packages. It is also the build backend behind `pip install .` in a clone."""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent

# The binary is static, so on Linux one wheel serves both C libraries.
WHEEL_TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}

Files = dict[str, bytes]


def version() -> str:
    source = (ROOT / "internal/app/app.go").read_text(encoding="utf-8")
    return str(re.findall(r'^var version = "(.+)"', source, re.MULTILINE)[0])


def compile_for(platform: str) -> Files:
    system, arch = platform.split("/")
    name = "magpie.exe" if system == "windows" else "magpie"
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, name)
        env = {**os.environ, "CGO_ENABLED": "0", "GOOS": system, "GOARCH": arch}
        subprocess.run(["go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/magpie"], cwd=ROOT, env=env, check=True)
        return {name: binary.read_bytes()}


def read(folder: str, *patterns: str) -> Files:
    base = ROOT / folder
    found = (path for pattern in patterns for path in sorted(base.glob(pattern)) if path.is_file())
    return {path.relative_to(base).as_posix(): path.read_bytes() for path in found}


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


def mode(name: str) -> int:
    return 0o755 if PurePosixPath(name).name in ("magpie", "magpie.exe") else 0o644


def write_zip(path: Path, files: Files) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name, time.localtime()[:6])
            info.external_attr = (0o040755 if info.is_dir() else 0o100000 | mode(name)) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)


def write_tar(path: Path, files: Files) -> None:
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode, info.mtime = len(content), mode(name), int(time.time())
            archive.addfile(info, io.BytesIO(content))


def write_wheel(out: Path, platform: str, binary: Files) -> Path:
    name, tag = f"magpie_mcp-{version()}", WHEEL_TAGS[platform]
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: magpie-mcp\nVersion: {version()}\nLicense: MIT\nRequires-Python: >=3.12\n"
        "Summary: Tools, memory and QQ for a chat bot or an agent, through one MCP endpoint\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: magpie\nRoot-Is-Purelib: false\n"
        + "".join(f"Tag: py3-none-{one}\n" for one in tag.split(".")),
        "entry_points.txt": "[console_scripts]\nmagpie = magpie_mcp:main\nmagpie-mcp = magpie_mcp:main\n",
    }
    files = read("python", "magpie_mcp/*.py") | under("magpie_mcp/bin", binary)
    files |= under(f"{name}.dist-info", {key: text.encode() for key, text in about.items()} | read(".", "LICENSE"))
    record = f"{name}.dist-info/RECORD"
    lines = [
        f"{file},sha256={base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip('=')},{len(content)}\n"
        for file, content in files.items()
    ]
    path = out / f"{name}-py3-none-{tag}.whl"
    write_zip(path, files | {record: "".join([*lines, f"{record},,\n"]).encode()})
    return path


def write_packages(out: Path, platform: str) -> list[Path]:
    binary, suffix = compile_for(platform), f"{version()}-{platform.replace('/', '-')}"
    manual = read(".", "LICENSE", "README*.md", "*.example*", "docs/**/*", "skills/*/*", "contrib/**/*")
    on_windows = platform.startswith("windows")
    archive = out / f"magpie-{suffix}.{'zip' if on_windows else 'tar.gz'}"
    (write_zip if on_windows else write_tar)(archive, under(f"magpie-{suffix}", binary | manual))

    plugin = out / f"astrbot_plugin_magpie-{suffix}.zip"
    source = read("astrbot_plugin", "*.py", "*.json", "*.yaml", "*.md") | read(".", "LICENSE")
    # AstrBot takes the first entry of a zip for the plugin's folder.
    write_zip(plugin, under("astrbot_plugin_magpie", {"": b""} | source | under("bin", binary)))
    return [archive, plugin, write_wheel(out, platform, binary)]


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """The hook that pip and uv call."""
    platform = "/".join(subprocess.check_output(["go", "env", "GOHOSTOS", "GOHOSTARCH"], text=True).split())
    return write_wheel(Path(wheel_directory), platform, compile_for(platform)).name


def main(platforms: list[str]) -> None:
    if unknown := [platform for platform in platforms if platform not in WHEEL_TAGS]:
        sys.exit(f"unknown platform {unknown[0]}; choose from {' '.join(WHEEL_TAGS)}")
    out = Path(os.environ.get("DIST", ROOT / "dist"))
    out.mkdir(parents=True, exist_ok=True)
    sums = []
    for platform in platforms or WHEEL_TAGS:
        for path in write_packages(out, platform):
            print(path, flush=True)
            sums.append(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n")
    (out / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    main(sys.argv[1:])
