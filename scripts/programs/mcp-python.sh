# The official Python SDK, of the 1.x line that AstrBot uses.
python3 -m venv "$1"
"$1/bin/pip" install --quiet --disable-pip-version-check mcp==1.30.0
