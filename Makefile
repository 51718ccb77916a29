# Needs Go. "lint", "integration" and "bench" install the other programs that they use, at
# the versions pinned in scripts/programs, into the user's cache folder.

# program is the folder into which scripts/programs/$(1).sh installs.
program = $$(go run ./scripts/program $(1))

.PHONY: build test race generate lint integration cross bench soak dist

build:
	CGO_ENABLED=0 go build -ldflags='-s -w' -o bin/magpie ./cmd/magpie

test:
	go test ./...

race:
	go test -race ./...

# Rewrites docs/tools.md, the golden schemas, config.example.yaml and .env.example.
generate:
	MAGPIE_GENERATE=1 go test -count=1 -run Generated $$(git grep -l testenv.Golden -- "*_test.go" | xargs -n1 dirname | sort -u | sed "s,^,./,")

lint:
	go mod tidy -diff
	go=$(call program,golangci-lint)/bin && $$go/golangci-lint run ./... && cd bench && $$go/golangci-lint run ./...
	py=$(call program,python-lint)/bin && $$py/ruff check . && $$py/ruff format --check . && $$py/mypy

integration:
	go test -tags integration -count=1 -timeout 30m ./integration/...

cross:
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/magpie
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/magpie

# Prints the sections of docs/performance.md. "make bench B=kb" runs one benchmark.
B ?= $(filter-out mcpload,$(patsubst bench/%/main.go,%,$(wildcard bench/*/main.go)))
bench:
	@cd bench && for name in $(B); do go run ./$$name || exit; done

# Takes 30 minutes, and prints one more section.
soak:
	@cd bench && go run ./soak

dist:
	scripts/dist.sh
