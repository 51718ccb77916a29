# Every setting of magpie, at its default. Copy only what you change; "magpie init" writes a short start.
# ${NAME} and ${NAME:-default} read variables. Times are in seconds, or have a unit as in 10m.
# Relative paths start at this file. docs/configuration.md has the rules.

# Governs the time, calendars and reminders. A name, or an offset such as UTC+8.
timezone: Asia/Shanghai

# The encoding of text that is not UTF-8 and names no other.
legacy_encoding: gb18030

server:
  name: magpie
  # Replaces what a model is told about when to remember and when to search.
  instructions:
  # What magpie does with no subcommand: stdio, or serve for any other value.
  transport: stdio # stdio, sse, streamable-http, streamable_http, streamablehttp, http
  # 0.0.0.0 opens the port to other machines and containers.
  host: 127.0.0.1
  port: 8765
  streamable_http_path: /mcp
  sse_path: /sse
  message_path: /messages/
  # The prefix under which a reverse proxy shows magpie to SSE clients.
  mount_path: /
  # Hand out no session ids.
  stateless_http: false
  # Always answer in plain JSON, which leaves no way to relay progress.
  json_response: false
  # The owner's token. With none, the first run makes one and keeps it.
  auth_token:
  # Also take a token as ?token= in the URL.
  query_token: true
  # Named tokens. By default each gets the guest tools, a memory of its own and the public one.
  tokens:
    # astrbot:
    #   token: ${ASTRBOT_TOKEN}
    #   tools: [web_*, kb_search, kb_remember]  # patterns; "!name" leaves one out
    #   scopes: [group:club, public]  # writes the first, reads all
    #   rate: 600  # calls a minute
  # Other web origins that may call, such as https://chat.example.com.
  allowed_origins:
  # Serve plain tool calls without the MCP SDK. The answers are the same either way.
  fast_path: true
  log_level: INFO # DEBUG, INFO, WARNING, WARN, ERROR, CRITICAL
  # Keep the start of each call's arguments, message content included, in the audit trail.
  audit_arguments: false

# Guards the addresses that a model supplies.
security:
  # Let a model reach this machine and the local network.
  allow_private_networks: false
  # If any are listed, only these and their subdomains.
  allowed_domains:
  blocked_domains: [localhost, metadata.google.internal]
  request_timeout: 30
  max_response_bytes: 10485760
  max_redirects: 5
  user_agent: magpie

# The built-in tools.
services:

  http_api:
    enabled: true
    # Empty follows security.allow_private_networks.
    allow_private_networks:

  web_search:
    enabled: true
    provider: [duckduckgo]
    api_key:
    base_url:
    max_results: 8
    timeout: 20

  public_apis:
    enabled: true
    weather_language: zh

  files:
    enabled: true
    # The only folder that the fs_* tools can reach.
    root: ./data/files
    max_read_bytes: 1048576
    max_write_bytes: 5242880
    allow_write: false
    allow_delete: false

  sqlite:
    enabled: true
    # The folder of the databases that the sqlite_* tools can open.
    root: ./data/sqlite
    allow_write: false
    max_rows: 200

  github:
    enabled: true
    token:
    base_url: https://api.github.com
    # Allow creating issues.
    allow_write: false
    per_page: 20

  mail:
    enabled: false
    smtp_host:
    smtp_port: 465
    smtp_ssl: true
    smtp_starttls: false
    username:
    password:
    from_addr:
    imap_host:
    imap_port: 993
    # False means STARTTLS.
    imap_ssl: true
    max_messages: 20
    timeout: 30

  calendar:
    enabled: false
    root: ./data/calendar
    default_calendar: default
    allow_write: true

  knowledge:
    enabled: true
    # An AstrBot-MCP database. It is imported once and left untouched.
    db_path: ./data/knowledge.db
    # In characters.
    chunk_size: 800
    chunk_overlap: 100
    max_results: 8
    max_content_bytes: 33554432
    max_chunks_per_doc: 50000
    # Optional vectors from an OpenAI-compatible service.
    embedding:
      enabled: false
      base_url: https://api.openai.com/v1
      api_key:
      model: text-embedding-3-small
      # Sent only when it is not 0.
      dimensions: 0
      timeout: 30

# Other MCP servers to offer through magpie, as any host writes them.
mcpServers:
  # files:
  #   command: npx
  #   args: [-y, '@modelcontextprotocol/server-filesystem', /srv/notes]
  # remote:
  #   url: https://mcp.example.com/mcp

# How the tools of mcpServers are offered.
gateway:
  # False lists four tools that search and call the upstream ones, instead of listing them all.
  auto_register: true
  # Names are <tool_prefix>_<server>_<tool>.
  tool_prefix:
  # Longer names are cut and end in a hash. 50 suits every host.
  tool_name_max_length: 50
  # Tools to leave out, by their own or their listed name. * stands for anything.
  tool_denylist:
  max_tools_per_server: 200
  # For entries that give none.
  connect_timeout: 30
  # For entries that give none.
  tool_timeout: 120
  # A longer answer from an upstream fails that call.
  max_message_bytes: 33554432

# An OpenAI-compatible model, for the assistant and for QQ groups.
llm:
  base_url: https://api.openai.com/v1
  api_key:
  model:

# The QQ account, through NapCat or another OneBot 11 server.
qq:
  # The bot's QQ number.
  bot: 0
  # The owner's QQ numbers. Empty admits no one.
  allowed_senders:
  # The owner's persona file. Empty is AGENTS.md beside the config or .env.
  persona:

# The assistant, and who handles the owner's QQ messages.
agent:
  kind: inbox # inbox, builtin, acp, dsh, folder

storage:
  # postgres://user:password@host/database. Empty keeps everything in data/magpie.db.
  url:
  # How long the audit trail is kept.
  audit_days: 30
