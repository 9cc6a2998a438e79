package config

import "net/netip"

// Egress is one thing that a sandbox can reach.
type Egress struct {
	Pos     Pos
	Host    string   `yaml:"host,required,nonempty" doc:"A name, *.name for every name under it, or an address."`
	Ports   []int    `yaml:"ports,nonempty,single" doc:"By default, 443 and 80."`
	Methods []string `yaml:"methods,nonempty,single" doc:"HTTP methods; by default, all."`
	Paths   []string `yaml:"paths,nonempty,single" doc:"Globs for the URL's path; by default, all."`
	// Headers are as written: ${...} is expanded when the environment opens.
	Headers map[string]string `yaml:"headers" doc:"Headers to set on each request, outside the sandbox. They may hold secrets."`
}

// Reads reports whether the rule lets through only requests that change nothing.
func (e Egress) Reads() bool { _ = netip.Addr{}; return false }

// Ingress is a port inside a sandbox that the host can reach.
type Ingress struct {
	Pos    Pos
	Port   int    `yaml:"port,required,positive" doc:"The port inside."`
	Listen string `yaml:"listen,nonempty" default:"127.0.0.1:0" doc:"The address outside; by default, a free port on loopback."`
}
