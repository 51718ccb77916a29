#!/usr/bin/env bash
# Builds the archive, the wheel and the AstrBot plugin of each platform into $DIST (default: dist).
# Usage: scripts/dist.sh [linux/amd64 ...]; with no platform, all six. Needs Go and Python.
exec python3 "$(dirname "$0")/magpie_dist.py" "$@"
