# DeepSeek Harness with the API that needs no login.
# pnpm, because npm takes minutes and gigabytes over its peer dependencies. The overrides,
# because it does not start with the later versions that its ranges admit.
npm install --prefix "$1/pnpm" --no-audit --no-fund pnpm@10
cd "$1"
cat >package.json <<'JSON'
{
  "dependencies": { "@deepseek-ai/dsh": "0.1.0-rc.8" },
  "pnpm": {
    "overrides": {
      "@deepseek-ai/cordis": "4.0.1",
      "@deepseek-ai/cordis-plugin-group": "1.0.1",
      "@deepseek-ai/cordis-plugin-hmr": "1.0.16",
      "@deepseek-ai/cordis-plugin-include": "1.0.6",
      "@deepseek-ai/cordis-plugin-loader": "1.0.2",
      "@deepseek-ai/cordis-plugin-timer": "1.1.3"
    }
  }
}
JSON
pnpm/node_modules/.bin/pnpm install --reporter=append-only --config.node-linker=hoisted
