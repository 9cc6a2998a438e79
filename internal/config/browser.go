package config

// Browser has the settings of the built-in browser.
type Browser struct {
	Program string `yaml:"program,nonempty" doc:"The Chromium to run, inside the sandbox; by default, chromium."`
}
