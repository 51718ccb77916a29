# magpie's settings. All are optional, and most edits apply without a restart.
# config.example.yaml lists every one. ${NAME} reads a variable, or a line of .env beside this file.

timezone: Asia/Shanghai

server:
  host: 127.0.0.1 # 0.0.0.0 opens the port to other machines and containers
  port: 8765

services:
  files:
    root: ./data/files # the only folder that the fs_* tools can reach
    allow_write: false
  # web_search:
  #   provider: [bing, duckduckgo] # tried in order

# A model, for `magpie chat` and for answers in QQ groups.
# llm:
#   base_url: https://api.deepseek.com/v1
#   api_key: ${LLM_API_KEY}
#   model: deepseek-chat

# A QQ account, through NapCat.
# qq:
#   bot: 10001 # the bot's number
#   allowed_senders: [10002] # yours

# Other MCP servers to offer through magpie, written as for any host.
# mcpServers:
#   browser:
#     command: npx
#     args: [-y, "@playwright/mcp"]
