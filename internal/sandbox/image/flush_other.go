//go:build !linux

package image

// flush has nothing to do where no image is run.
func flush(string) error { return nil }
