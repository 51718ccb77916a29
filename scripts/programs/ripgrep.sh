#!/bin/bash
# Installs ripgrep as $1/bin/rg.
set -euo pipefail
micromamba create -y -q -p "$1" -c conda-forge ripgrep=15.2.0
