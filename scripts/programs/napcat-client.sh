#!/bin/bash
# Installs node-napcat-ts, a client written against the real NapCat, into the folder $1.
set -euo pipefail
if ! command -v npm >/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -q
  $sudo apt-get install -qy nodejs npm
fi
mkdir -p "$1"
npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --no-update-notifier \
  node-napcat-ts@0.4.25
