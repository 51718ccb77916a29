// Command magpie gives a chat bot or an agent its tools, its memory and its QQ account
// through one MCP endpoint.
package main

import (
	"os"

	"magpie/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
