# The official TypeScript SDK, its reference servers, the conformance suite and supergateway.
npm install --prefix "$1" --no-audit --no-fund --ignore-scripts \
	@modelcontextprotocol/sdk@1.32.3 \
	@modelcontextprotocol/server-everything@2026.8.31 \
	@modelcontextprotocol/server-filesystem@2026.8.31 \
	@modelcontextprotocol/conformance@0.2.0-alpha.12 \
	supergateway@4.5.0

# These servers listen on every address and have no option for one. Loaded with
# node --require, this keeps them on loopback.
cat >"$1/loopback.cjs" <<'SCRIPT'
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((arg) => typeof arg === "function"));
};
SCRIPT
