// Package integration tests the built binary with real clients and servers, which the tests
// install at pinned versions from scripts/programs. Run it with "make integration".
package integration
