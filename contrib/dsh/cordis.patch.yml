# magpie for DeepSeek Harness. Save this as ~/.dsh/profiles/web/cordis.patch.yml,
# or add the entry to the list that is already there. See docs/dsh.md.
- insert:
    - id: mcp-magpie
      name: '@deepseek-ai/dsh-mcp-client'
      config:
        serverName: magpie
        transport: stdio
        # Give magpie's full path unless it is on PATH. To name a config file, write
        # args: [agent-tools, --config, /path/to/config.yaml]
        command: magpie
        args: [agent-tools]
        # A call may wait five minutes for your answer on QQ before it runs.
        toolCallTimeoutMs: 600000
