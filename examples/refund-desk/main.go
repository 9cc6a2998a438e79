// Command refund-desk governs the refunds of two tenants' agents in one HTTP shop.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"

	"actionplane"
)

//go:embed actionplane.yaml
var config string

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	shop := newShop()
	server := httptest.NewServer(shop.handler())
	defer server.Close()
	if err := errors.Join(os.Setenv("SHOP_URL", server.URL), os.Setenv("SHOP_TOKEN", shop.token)); err != nil {
		return err
	}
	data, err := os.MkdirTemp("", "refund-desk")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)

	slog.SetLogLoggerLevel(slog.LevelWarn)
	plane, err := actionplane.Open(ctx, actionplane.Options{ConfigText: config, Data: data})
	if err != nil {
		return err
	}
	defer plane.Close()
	if err := (desk{plane}).work(ctx); err != nil {
		return fmt.Errorf("the story went wrong: %w", err)
	}
	shop.printLedger()
	return nil
}
