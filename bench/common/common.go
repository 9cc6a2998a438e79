// Package common has what the programs behind and beside actionplane share.
package common

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
)

// Transport keeps more than Go's two idle connections, with which a gateway would spend its time dialling.
var Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}

// Schema is that of the echo server's tools. It takes the name of one more argument, so that no two have the same.
const Schema = `{"type":"object","required":["order_id","amount","note"],"additionalProperties":false,
	"properties":{"order_id":{"type":"string"},"amount":{"type":"number","minimum":0},"note":{"type":"string"},"%s_option":{"type":"boolean"},
	"lines":{"type":"array","items":{"type":"object","required":["sku","price"],"properties":{"sku":{"type":"string"},"price":{"type":"number"}}}}}}`

// Serve prints a URL on loopback as JSON, and answers there until an interrupt.
func Serve(handler http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf(`{"url":"http://%s"}`+"\n", listener.Addr())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if err = http.Serve(listener, handler); ctx.Err() != nil {
		return nil
	}
	return err
}
