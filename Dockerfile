FROM --platform=$BUILDPLATFORM golang:1.27 AS build
# In mainland China: --build-arg GOPROXY=<your Go module mirror>
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /magpie ./cmd/magpie

# npx and uvx are here for upstream servers, and tini reaps what those leave behind.
FROM alpine:3.22
RUN apk add --no-cache npm python3 tini uv \
    && adduser -D -u 1000 magpie \
    && mkdir -p /app/data \
    && chown -R magpie:magpie /app
COPY --from=build /magpie /usr/local/bin/magpie
USER 1000:1000
WORKDIR /app
# The config, if there is one, is /app/config.yaml.
ENV MAGPIE_HOME=/app MAGPIE_HOST=0.0.0.0 MAGPIE_PORT=8765
VOLUME /app/data
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
    CMD ["sh", "-c", "wget -q -Y off -O /dev/null http://127.0.0.1:$MAGPIE_PORT/ready"]
ENTRYPOINT ["tini", "--", "magpie"]
CMD ["serve"]
