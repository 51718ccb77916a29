#!/bin/bash
# Debian's Chromium as $1/bin/chromium, and a Chinese font. Debian keeps only the current version of each.
if ! command -v chromium >/dev/null || [ -z "$(fc-list :lang=zh)" ]; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -q
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium fontconfig fonts-wqy-microhei
fi
mkdir -p "$1/bin"
ln -s "$(command -v chromium)" "$1/bin/chromium"
