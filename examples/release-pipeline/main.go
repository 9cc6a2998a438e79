// Command release-pipeline governs a release from inside a Go program.
package main

import (
	"context"
	_ "embed"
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
	system := newCI()
	server := httptest.NewServer(system.handler())
	defer server.Close()
	if err := os.Setenv("CI_URL", server.URL); err != nil {
		return err
	}
	data, err := os.MkdirTemp("", "release-pipeline")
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
	if err := release(ctx, plane); err != nil {
		return fmt.Errorf("the story went wrong: %w", err)
	}
	system.printLedger()
	return nil
}
