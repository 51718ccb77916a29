# The reference fetch server. It reads pages with Readability.js if it finds Node.js,
# and otherwise in Python.
python3 -m venv "$1"
"$1/bin/pip" install --quiet --disable-pip-version-check mcp-server-fetch==2026.10.24 readabilipy==0.3.0
# It would otherwise install these itself, unpinned, during its first fetch.
npm install --prefix "$1"/lib/python3*/site-packages/readabilipy/javascript --no-audit --no-fund --ignore-scripts \
	@mozilla/readability@0.6.0 jsdom@26.1.0 minimist@1.2.8
