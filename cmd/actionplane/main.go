// Command actionplane governs the tool calls of AI agents.
package main

import (
	"os"

	"actionplane/internal/cli"
)

func main() { os.Exit(cli.Main()) }
