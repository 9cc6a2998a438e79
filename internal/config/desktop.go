package config

// Desktop has the settings of the built-in desktop.
type Desktop struct {
	Applications map[string][]string `yaml:"applications" doc:"The programs that can be opened, by name, each with its arguments."`
}
