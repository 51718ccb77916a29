# docker compose up -d                                     magpie alone
# docker compose --profile napcat --profile astrbot up -d  with QQ and AstrBot
#
# The services reach each other by name: http://magpie:8765/mcp, ws://napcat:3001, ws://astrbot:6199/ws.
# Ports are open to this machine only.
services:
  magpie:
    build: .
    restart: unless-stopped
    stop_grace_period: 20s
    ports: ["127.0.0.1:8765:8765"]
    env_file:
      - path: .env
        required: false
    environment:
      MAGPIE_HOST: 0.0.0.0
      MAGPIE_PORT: "8765"
    volumes:
      - magpie:/app # config.yaml, which the console and `magpie connect` edit
      - magpie-data:/app/data

  napcat:
    profiles: [napcat]
    image: mlikiowa/napcat-docker:latest
    restart: unless-stopped
    ports: ["127.0.0.1:6099:6099"]
    environment:
      NAPCAT_UID: "1000"
      NAPCAT_GID: "1000"
    volumes:
      - napcat-config:/app/napcat/config
      - napcat-qq:/app/.config/QQ

  astrbot:
    profiles: [astrbot]
    image: soulter/astrbot:latest
    restart: unless-stopped
    ports: ["127.0.0.1:6185:6185"]
    environment:
      TZ: Asia/Shanghai
    volumes:
      - astrbot:/AstrBot/data

volumes:
  magpie:
  magpie-data:
  napcat-config:
  napcat-qq:
  astrbot:
