package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/config"
)

// Label says whose a sandbox's folder is.
type Label struct {
	Environment string `json:"environment"`
	Tenant      string `json:"tenant"`
	// Actor and TaskID are those of the first action in it.
	Actor     string    `json:"actor"`
	TaskID    string    `json:"task_id"`
	CreatedAt time.Time `json:"created_at"`
	Folders   []Folder  `json:"folders"`
}

// Folder is an overlay mount, as it was when the sandbox was made.
type Folder struct {
	Host string `json:"host"`
	At   string `json:"at"`
}

func foldersOf(mounts []config.Mount) (folders []Folder) {
	for _, m := range mounts {
		if m.Mode == config.MountOverlay {
			folders = append(folders, Folder{m.Host, m.At})
		}
	}
	return folders
}

// Bare is a contract with only the sandbox's overlays, by which its changes can be
// reached whatever has become of its environment.
func (l Label) Bare() config.Environment {
	bare := config.StarterEnvironment("")
	bare.Mounts = nil
	for _, folder := range l.Folders {
		bare.Mounts = append(bare.Mounts, config.Mount{Host: folder.Host, At: folder.At, Mode: config.MountOverlay})
	}
	return bare
}

// labelFile has the label. Its time is when the sandbox expires.
const labelFile = "sandbox.json"

// Kept is a sandbox whose folder is there.
type Kept struct {
	ID string `json:"id"`
	Label
	ExpiresAt time.Time `json:"expires_at"`
}

// Find returns one of a data folder's sandboxes.
func Find(dataDir, id string) (Kept, error) {
	kept, file := Kept{ID: id}, filepath.Join(dataDir, sandboxesDir, id, labelFile)
	info, err := os.Stat(file)
	if errors.Is(err, os.ErrNotExist) || filepath.Base(id) != id {
		return kept, fmt.Errorf("there is no sandbox %q: see `actionplane sandboxes`", id)
	}
	text, err := os.ReadFile(file)
	if err != nil || info == nil {
		return kept, err
	}
	kept.ExpiresAt = info.ModTime().UTC().Truncate(time.Second)
	return kept, json.Unmarshal(text, &kept.Label)
}

// List returns a data folder's sandboxes, newest first.
func List(dataDir string) (all []Kept) {
	folders, _ := os.ReadDir(filepath.Join(dataDir, sandboxesDir)) // there may be none yet
	for _, folder := range folders {
		if kept, err := Find(dataDir, folder.Name()); err == nil && kept.Actor != "" { // or it is being made or destroyed, or is the plane's own
			all = append(all, kept)
		}
	}
	slices.SortFunc(all, func(a, b Kept) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return all
}
