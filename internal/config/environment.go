package config

import "time"

// Environment is a contract: what a sandbox holds, reaches and may use up.
type Environment struct {
	Pos     Pos
	Image   string            `yaml:"image,nonempty" default:"host" doc:"host for this machine's programs; NAME@sha256:DIGEST from a registry; oci:FOLDER@sha256:DIGEST from a layout."`
	OS      string            `yaml:"os" enum:"linux" default:"linux" doc:"The operating system that the work needs."`
	Arch    string            `yaml:"arch" enum:"amd64,arm64" doc:"The processor that the work needs; by default, any."`
	Mounts  []Mount           `yaml:"mounts" doc:"The folders of this machine that are there."`
	Workdir string            `yaml:"workdir,nonempty" doc:"Where commands start; by default, in the first mount."`
	Env     map[string]string `yaml:"env" doc:"Environment variables. None is inherited, and none may be a secret."`
	Hide    []string          `yaml:"hide,single" doc:"Path globs of files that are not there, beside those that a deny rule names."`
	Protect []string          `yaml:"protect,single" doc:"Globs, from the top of each mount, that a commit leaves out, beside the built-in ones."`
	// Unprotect cannot free the plane's own config.
	Unprotect []string  `yaml:"unprotect,single" doc:"Globs that a commit may write although they are protected."`
	Egress    []Egress  `yaml:"egress" doc:"What can be reached. Left out: nothing."`
	Ingress   []Ingress `yaml:"ingress" doc:"Ports inside that this machine can reach."`
	Deps      []string  `yaml:"deps" doc:"Programs that must be there, such as git or python3>=3.10."`
	Quota     Quota     `yaml:"quota" doc:"What each sandbox may use."`

	Timeout     time.Duration `yaml:"timeout,positive" default:"5m" doc:"How long an action may run."`
	Idle        time.Duration `yaml:"idle,positive" default:"15m" doc:"How long an unused sandbox's processes live on."`
	Keep        time.Duration `yaml:"keep,positive" default:"7d" doc:"How long an unused sandbox's files are kept."`
	Isolation   string        `yaml:"isolation" enum:"agent,session,task,action" default:"task" doc:"Who has a sandbox of their own."`
	Concurrency int           `yaml:"concurrency,positive" default:"8" doc:"Actions at once in each sandbox. Others wait."`
	Sandboxes   int           `yaml:"sandboxes,positive" default:"32" doc:"Sandboxes that run at once for each tenant. An idle one makes way."`
	Snapshots   int           `yaml:"snapshots" default:"4" doc:"Snapshots that each sandbox can keep; 0 for none."`
	Accept      []string      `yaml:"accept,single" enum:"landlock,cpu,memory,storage,processes,gpu,hide,ingress,deps" doc:"Terms that may go unmet where this machine cannot meet them, and the weaker landlock tier."`
}

// HostImage is the image that is this machine's own programs.
const HostImage = "host"

// The values of Isolation.
const (
	PerAgent   = "agent"
	PerSession = "session"
	PerTask    = "task"
	PerAction  = "action"
)

// Mount puts a folder of the host in a sandbox.
type Mount struct {
	Pos  Pos
	Host string `yaml:"host,required,nonempty" doc:"A folder of this machine."`
	At   string `yaml:"at,nonempty" doc:"Where it is inside; by default, where it is outside."`
	Mode string `yaml:"mode" enum:"ro,rw,overlay" default:"overlay" doc:"Read only; written in place; or written to a change set."`
}

// The values of Mode.
const (
	MountRO      = "ro"
	MountRW      = "rw"
	MountOverlay = "overlay"
)

// Quota bounds a sandbox as a whole.
type Quota struct {
	CPU       float64 `yaml:"cpu,positive" doc:"Cores; by default all, at a lower priority than the plane's."`
	Memory    int64   `yaml:"memory,size,positive" default:"4GiB" doc:"Memory."`
	Storage   int64   `yaml:"storage,size,positive" default:"8GiB" doc:"Disk for the change set, the home folder and /tmp."`
	Processes int     `yaml:"processes,positive" default:"1024" doc:"Processes and threads."`
	GPU       int     `yaml:"gpu" doc:"Whole GPUs; by default, none."`
}
