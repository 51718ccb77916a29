#!/usr/bin/env bash
# mailpit, an SMTP server that shows what it received through an HTTP API.
micromamba create -y -q -p "$1" -c conda-forge mailpit=1.30.1
