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
  # Switch on if Clash, mihomo or sing-box answers DNS here with fake addresses (198.18.x.x).
  allow_fake_ip: false
  # If any are listed, only these and their subdomains.
  allowed_domains:
  blocked_domains: [localhost, metadata.google.internal]
  request_timeout: 30
  max_response_bytes: 10485760
  max_redirects: 5
  user_agent: Mozilla/5.0 (compatible; magpie)

# The built-in tools.
services:

  http_api:
    enabled: true
    # Empty follows security.allow_private_networks.
    allow_private_networks:

  web_search:
    enabled: true
    # Tried in order: duckduckgo, bing, searxng, or with a key tavily, brave, bocha, baidu.
    provider: [duckduckgo, bing]
    # The key of the one listed provider that needs a key. With several, use their own sections.
    api_key:
    # The address of SearXNG.
    base_url:
    max_results: 8
    # For each provider.
    timeout: 20
    duckduckgo:
      base_url: https://html.duckduckgo.com
      lite_url: https://lite.duckduckgo.com
    bing:
      base_url: https://www.bing.com
    tavily:
      api_key:
      base_url: https://api.tavily.com
    brave:
      api_key:
      base_url: https://api.search.brave.com
    bocha:
      api_key:
      base_url: https://api.bochaai.com
    baidu:
      api_key:
      base_url: https://qianfan.baidubce.com

  public_apis:
    enabled: true
    # Weather conditions are in Chinese for zh, and otherwise in English.
    weather_language: zh
    geocoding_url: https://geocoding-api.open-meteo.com
    forecast_url: https://api.open-meteo.com
    exchange_rate_url: https://open.er-api.com
    # The second source of exchange rates.
    frankfurter_url: https://api.frankfurter.dev

  files:
    enabled: true
    # The only folder that the fs_* tools can reach.
    root: ./data/files
    # The most text that one fs_read returns. Larger files are read in parts.
    max_read_bytes: 1048576
    # The most text that one call writes.
    max_write_bytes: 5242880
    # Switches on fs_write, fs_edit, fs_mkdir and fs_move.
    allow_write: false
    # Switches on fs_delete, and lets fs_move replace a file.
    allow_delete: false

  sqlite:
    enabled: true
    # The folder of the databases that the sqlite_* tools can open.
    root: ./data/sqlite
    # Switches on sqlite_execute.
    allow_write: false
    # The most rows in one reply.
    max_rows: 200
    # A statement that runs longer is stopped.
    timeout: 30

  github:
    enabled: true
    token:
    base_url: https://api.github.com
    # Allow creating issues.
    allow_write: false
    per_page: 20

  mail:
    enabled: false
    # The mail address. For QQ Mail, 163, 126, yeah.net and Gmail, both hosts may be left empty.
    username:
    # For QQ Mail and 163, the authorisation code (授权码).
    password:
    # The sender, as an address or Name <address>. Empty is the username.
    from_addr:
    smtp_host:
    smtp_port: 465
    # False means STARTTLS.
    smtp_ssl: true
    # The same as smtp_ssl: false.
    smtp_starttls: false
    imap_host:
    imap_port: 993
    # False means STARTTLS.
    imap_ssl: true
    # Certificates (PEM) to trust besides the system's, for a private server.
    ca_file:
    # Addresses or domains that mail may go to. Empty allows anyone.
    allowed_recipients:
    # Accepted from AstrBot-MCP's config, and has no effect.
    max_messages: 20
    # How long a server may stay silent.
    timeout: 30

  calendar:
    enabled: false
    # Each .ics file in this folder is a calendar.
    root: ./data/calendar
    # The calendar that takes new events.
    default_calendar: default
    allow_write: true

  knowledge:
    enabled: true
    # An AstrBot-MCP database. It is imported once and left untouched.
    db_path: ./data/knowledge.db
    # In characters.
    chunk_size: 800
    # Whole sentences of up to so many characters repeat in the next chunk.
    chunk_overlap: 100
    max_results: 8
    # The largest file, page or text to learn.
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
      # Texts in one request. It is halved if the service refuses so many.
      batch_size: 10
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

  # Offer the tools to a xiaozhi voice assistant as well.
  xiaozhi:
    # The ws:// or wss:// address (MCP 接入点) that xiaozhi's console shows.
    endpoint:
    # A name in server.tokens, or owner. A name that is not there has guest rights.
    as: xiaozhi
    # Longer answers are cut.
    max_result_bytes: 8192

# An OpenAI-compatible model, for the assistant and for QQ groups.
llm:
  base_url: https://api.openai.com/v1
  api_key:
  model:
  # Whether the model takes images.
  vision: false
  # How much of the model's context window to use.
  context_tokens: 64000
  # The longest reply. 0 leaves it to the provider.
  max_tokens: 0
  # How long the model may stay silent.
  timeout: 120
  # More members for each request.
  extra:
    # temperature: 0.3
    # enable_thinking: false

# The QQ account, through NapCat or another OneBot 11 server.
qq:
  # The bot's QQ number. Any other account is refused.
  bot: 0
  # The owner's QQ numbers. Empty admits no one.
  allowed_senders:
  # Groups in which a mention is answered. Empty allows those that an allowed sender invites the bot to.
  allowed_groups:
  # NapCat's WebSocket or HTTP server. Empty is ws://127.0.0.1:3001, unless listen is set.
  url:
  # The token in NapCat's network settings.
  token:
  # The host:port for NapCat's reverse WebSocket or, with an http:// url, for its posted events.
  listen:
  # The token that NapCat shows or signs with there. Empty is the same as token.
  listen_token:
  # How long to wait for NapCat.
  timeout: 30
  # The chats that tools may read and write: those of allowed senders and groups, or all.
  reach: allowed # allowed, all
  # Let tools mute members and groups, and recall others' messages.
  allow_moderation: false
  # The owner's persona file. Empty is AGENTS.md beside the config or .env.
  persona:
  # The persona file for groups, whose members can get it recited. Empty is GROUP.md beside the config or .env.
  group_persona:
  # Said in a group that an allowed sender brings the bot into.
  greeting: 大家好！@我就可以提问。
  # Answers a minute to one member.
  member_rate: 5
  # Answers a minute in one group.
  group_rate: 20
  # How long the model may take to answer a mention.
  group_timeout: 90
  # The pause between two messages to a chat.
  pace: 1
  # How long an HTTP client's claim on the inbox outlasts its last call.
  claim_lease: 120
  # How long messages are kept for search and as a group's context. 0 keeps none.
  keep_days: 30
  # With reach: all, keep messages only of these groups and the allowed ones.
  listen_groups:
  # The longest text that qq_send_group_message and qq_send_private_message take.
  max_message_chars: 5000
  default_history_count: 5
  max_history_count: 1000

# The assistant, and who handles the owner's QQ messages.
agent:
  # Who answers the owner on QQ: an MCP host that pulls (inbox), magpie's assistant (builtin), or another agent.
  kind: inbox # inbox, builtin, acp, dsh, folder
  # The most requests to the model for one message.
  max_steps: 20
  # The most tokens, over all those requests.
  max_tokens: 1000000
  # With more tools than this, the model searches for them.
  max_tools: 64
  # The most memories put before the model with a message.
  memories: 5
  # Tools that run without asking. * stands for anything, and ! excludes.
  auto_approve:
    # - reminder_cancel
    # - 'github_*'
  # How long a question waits. No answer means no.
  approval_timeout: 300

  # After each answer, has the model pick out lasting facts and remembers them.
  auto_learn:
    enabled: false
    # Another model at llm.base_url. Empty is llm.model.
    model:
    tags: [auto-learned]
    min_message_chars: 20
    max_conversation_chars: 4000
    # Learns from mentions in QQ groups too, into each group's own scope.
    learn_in_group: false
    # Replaces the instructions on what to pick out. It may hold {conversation}.
    prompt:

  # For kind acp: an agent that speaks the Agent Client Protocol.
  acp:
    command:
    args:
    # Its variables. It inherits none of magpie's secrets.
    env:
    # Where it works. Empty is workspace/ beside the config.
    cwd:
    # The longest that it may take over one message.
    timeout: 30m

  # For kind dsh: DeepSeek Harness.
  dsh:
    # The address that dsh web prints, with its token if it has one. Setting it selects kind dsh.
    url: http://127.0.0.1:3080
    # The session to wake is the newest with one of these in its title.
    titles: [上号, QQ, 布卡]
    # The session to wake when no title matches.
    session_id:
  # Holds inbox/, outbox/ and stop.flag. For kind folder, empty is the config's folder; kind dsh uses one only if it is set.
  folder:

storage:
  # postgres://user:password@host/database. Empty keeps everything in data/magpie.db.
  url:
  # How long the audit trail is kept.
  audit_days: 30
