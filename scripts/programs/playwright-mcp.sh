# Microsoft's browser server, with Debian's Chromium.
if ! command -v chromium; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y --no-install-recommends chromium
fi
npm install --prefix "$1" --no-audit --no-fund --ignore-scripts @playwright/mcp@0.0.88
ln -s "$(command -v chromium)" "$1/chromium"
