# golangci-lint, in $1/bin. It reads only the Go releases that it was built with, so it is built here.
GOBIN="$1/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
