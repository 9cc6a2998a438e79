package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	maxDocument = 8 << 20
	maxIndexes  = 3
)

type descriptor struct {
	Digest   digest `json:"digest"`
	Size     int64  `json:"size"`
	Platform struct {
		OS      string `json:"os"`
		Arch    string `json:"architecture"`
		Variant string `json:"variant"`
	} `json:"platform"`
}

// manifest is an index or an image's manifest, in OCI's format or in Docker's.
type manifest struct {
	Manifests []descriptor `json:"manifests"`
	Config    descriptor   `json:"config"`
	Layers    []descriptor `json:"layers"`
}

func read[T any](ctx context.Context, open opener, d digest) (document T, err error) {
	var text bytes.Buffer
	if err = fetch(ctx, open, d, maxDocument, &text); err == nil {
		err = json.Unmarshal(text.Bytes(), &document)
	}
	if err != nil {
		err = fmt.Errorf("reading %.80s: %w", d, err)
	}
	return document, err
}

// describe returns an image's settings and its layers, the lowest first.
func describe(ctx context.Context, from source, pinned digest) (Image, []descriptor, error) {
	m, err := read[manifest](ctx, from.manifest, pinned)
	for depth := 0; err == nil && len(m.Manifests) > 0 && depth < maxIndexes; depth++ {
		if pinned, err = choose(m.Manifests); err == nil {
			m, err = read[manifest](ctx, from.manifest, pinned)
		}
	}
	if err != nil {
		return Image{}, nil, err
	}
	if m.Config.Digest == "" {
		return Image{}, nil, fmt.Errorf("%s is not an image's manifest or index; an image ID will not do", pinned)
	}
	settings, err := read[struct {
		OS     string `json:"os"`
		Arch   string `json:"architecture"`
		Config struct {
			Env []string `json:"Env"`
		} `json:"config"`
	}](ctx, from.blob, m.Config.Digest)
	if err == nil && (settings.OS == "" || settings.Arch == "") {
		err = errors.New("it names no operating system and processor, so it is not an image that can be run")
	}
	env := slices.DeleteFunc(settings.Config.Env, func(entry string) bool { return strings.Index(entry, "=") < 1 || strings.Contains(entry, "\x00") })
	return Image{OS: settings.OS, Arch: settings.Arch, Env: env}, m.Layers, err
}

// choose picks, from an index, the image that runs on any processor of this machine's kind.
func choose(images []descriptor) (digest, error) {
	var platforms []string
	for _, image := range images {
		p := image.Platform
		if p.OS == "linux" && p.Arch == runtime.GOARCH && slices.Contains([]string{"", "v1", "v8"}, p.Variant) || p.OS == "" && len(images) == 1 {
			return image.Digest, nil
		}
		platforms = append(platforms, strings.TrimSuffix(p.OS+"/"+p.Arch+"/"+p.Variant, "/"))
	}
	return "", fmt.Errorf("the index has no image for linux/%s, only for %.200q", runtime.GOARCH, strings.Join(platforms, ", "))
}
