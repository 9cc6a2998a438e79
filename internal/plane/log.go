package plane

import (
	"context"
	"log/slog"

	"actionplane/internal/secret"
)

// masked returns a logger that no known secret gets through.
func masked(log *slog.Logger, vault *secret.Vault) *slog.Logger {
	return slog.New(maskingHandler{log.Handler(), vault})
}

type maskingHandler struct {
	slog.Handler
	vault *secret.Vault
}

func (h maskingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.vault.MaskText(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		clean.AddAttrs(h.mask(attr))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h maskingHandler) mask(attr slog.Attr) slog.Attr {
	text := attr.Value.Resolve().String()
	if clean := h.vault.MaskText(text); clean != text {
		return slog.String(attr.Key, clean)
	}
	return attr
}

func (h maskingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.mask(attr)
	}
	return maskingHandler{h.Handler.WithAttrs(clean), h.vault}
}

func (h maskingHandler) WithGroup(name string) slog.Handler {
	return maskingHandler{h.Handler.WithGroup(name), h.vault}
}
