// Command peers is what stands behind and beside actionplane in the benchmark. It is a
// program of its own, so that none of these carries actionplane's code. Its roles:
//
//	echo [TOOLS]    an MCP server, with so many numbered tools beside its three
//	api             an HTTP API and an A2A agent that echo
//	baseline URL    a go-sdk server that hands each call to a go-sdk client
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"

	"actionplane/bench/common"
)

func main() {
	if err := play(append(os.Args[1:], "", "")); err != nil {
		log.Fatal(err)
	}
}

func play(args []string) (err error) {
	var handler http.Handler
	switch args[0] {
	case "echo":
		numbered, _ := strconv.Atoi(args[1])
		handler = shop(echo, numbered)
	case "api":
		handler = api()
	case "baseline":
		handler, err = baseline(context.Background(), args[1])
	default:
		err = fmt.Errorf("there is no role %q", args[0])
	}
	if err != nil {
		return err
	}
	return common.Serve(handler)
}
