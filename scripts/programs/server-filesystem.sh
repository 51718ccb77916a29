#!/bin/bash
# Installs npm's reference file server into the folder $1. It runs as
#   node $1/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js FOLDER
set -euo pipefail
if ! command -v npm >/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -q
  $sudo apt-get install -qy nodejs npm
fi
mkdir -p "$1"
npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --no-update-notifier \
  @modelcontextprotocol/server-filesystem@2026.8.31
