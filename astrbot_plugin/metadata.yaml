name: astrbot_plugin_magpie
display_name: magpie 工具与记忆
author: magpie
desc: 给机器人工具、每个人各自的长期记忆，并接入任意 MCP 服务器。Tools, a memory for each person, and any MCP server.
version: 0.1.0
astrbot_version: ">=4.27"
