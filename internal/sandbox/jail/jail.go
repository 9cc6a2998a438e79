// Package jail confines processes. A jail is a small helper, which is this binary
// run again inside new namespaces, and all that the helper starts. It ends, whole,
// when it is closed or its owner dies.
//
// Importing the package is all that a program must do: the helper takes over in
// init, before main and before most other packages start.
package jail

import (
	"context"
	"errors"
	"net"
	"os"
)

// Tier is a way to confine.
type Tier string

// The tiers, strongest first.
const (
	Namespaces Tier = "namespaces"
	// Landlock has no overlay and no network, and each path is where it is on the host.
	Landlock Tier = "landlock"
)

// Spec describes a jail.
type Spec struct {
	Tier Tier
	// Dir is a private folder of the host. The jail keeps home (lasting) and tmp
	// (emptied at each start) in it. All of Dir counts as storage.
	Dir string
	// Image is an unpacked root, never written; "" for the host's system folders.
	Image  string
	Mounts []Mount
	// Files are read-only files to add to the root, by absolute path.
	Files map[string][]byte
	// Conceal has the host's files and folders that must not show through the
	// image or an rw mount. Freeze has those that an rw mount must not let be changed,
	// removed or renamed away.
	Conceal, Freeze []string
	Limits          Limits
}

// Mount puts a folder of the host at a path inside.
type Mount struct {
	// Host has no link in it.
	Host, At string
	// Writable mounts Host itself for writing. Upper and Work, if set, make an
	// overlay that takes the writes. With neither, the mount is read-only.
	Writable    bool
	Upper, Work string
	// Mask, if set, is a layer of whiteouts to lay over Host. Not with Writable.
	Mask string
}

// Limits are those of a whole jail. Zero is no limit, and no GPU.
type Limits struct {
	CPU             float64
	Memory, Storage int64
	Processes, GPUs int
}

// Home is the home folder inside a jail of a tier, whose Spec.Dir is dir.
func Home(tier Tier, dir string) string { return "/home/agent" }

// Term is how one limit is held, or why it cannot be.
type Term struct {
	// How is a few words for the record, such as "cgroup 2 memory.max". If it is "",
	// Why names the cause, and Fix what the operator can do.
	How, Why, Fix string
}

// Probe finds what this machine can enforce, by building a real jail of a tier under
// dir. Its terms are isolation, overlay, network, cpu, memory, storage, processes and
// gpu. If isolation is unmet, so are the others.
func Probe(tier Tier, dir string, limits Limits) map[string]Term { return nil }

// Jail is safe for concurrent use.
type Jail struct{}

var errTODO = errors.New("not built")

// New builds a jail. A limit that Probe finds unmet is left out; anything else that
// cannot be done is an error.
func New(spec Spec) (*Jail, error) { return nil, errTODO }

// Close ends every process, and returns once they are gone and nothing is mounted.
func (j *Jail) Close() {}

// Done is closed once the jail has ended, for whatever reason.
func (j *Jail) Done() <-chan struct{} { return nil }

// Env is what each command gets first: PATH, HOME, TMPDIR, USER, LANG and the like.
func (j *Jail) Env() []string { return nil }

// Command is a program to run inside.
type Command struct {
	// Args[0] is sought in the PATH of Env, inside. Of equal names in Env the last counts.
	Args, Env []string
	Dir       string
	// Files become descriptors 0, 1, 2 and on; nil is /dev/null. The caller closes its own.
	Files []*os.File
	// Terminal makes Files[0] the controlling terminal.
	Terminal bool
}

// Process is a command and all that it starts.
type Process struct{}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the number, for a signal.
	Code int
	// Stopped is set if it did not end by itself: ErrKilled, ErrClosed or a *QuotaError.
	Stopped error
}

// Why a command was stopped, or never started.
var (
	ErrKilled   = errors.New("it was stopped")
	ErrClosed   = errors.New("its sandbox ended")
	ErrNotFound = errors.New("command not found")
)

// QuotaError says which limit was passed.
type QuotaError struct {
	// Term is memory, storage or processes.
	Term  string
	Limit int64
}

func (e *QuotaError) Error() string { return e.Term }

// Start runs a command. An error means that it never ran.
func (j *Jail) Start(command Command) (*Process, error) { return nil, errTODO }

// Done is closed once the command itself has ended. What it left running lives on.
func (p *Process) Done() <-chan struct{} { return nil }

// Wait waits for Done.
func (p *Process) Wait() Exit { return Exit{} }

// Signal signals the command's process group.
func (p *Process) Signal(signal os.Signal) {}

// Kill ends the command and all that it started, and returns once they are gone. With
// them goes each process that is not a descendant of another running command.
func (p *Process) Kill() {}

// Terminal opens a pseudo-terminal of the jail's own.
func (j *Jail) Terminal() (master, slave *os.File, err error) { return nil, nil, errTODO }

// Folder is a part of the jail's tree, as its processes see it.
type Folder struct {
	At       string
	Writable bool
	// Root belongs to the jail.
	Root *os.Root
}

// Folder returns the innermost mount, home, tmp or system folder that holds a clean,
// absolute path; never /proc, /dev or /sys. Any other path gives fs.ErrNotExist.
func (j *Jail) Folder(path string) (Folder, error) { return Folder{}, errTODO }

// Readlink gives "" for a path that is no link, or is not there.
func (j *Jail) Readlink(path string) (string, error) { return "", errTODO }

// Room fails with a *QuotaError unless so many more bytes can be stored.
func (j *Jail) Room(bytes int64) error { return errTODO }

// Refresh makes what has changed on the host show in the overlays.
func (j *Jail) Refresh() error { return errTODO }

// Resolver is the name server in a jail's /etc/resolv.conf. Nothing listens there
// unless the jail's owner does.
const Resolver = "127.0.0.53:53"

// Listen listens inside, on TCP. Any address can be used: all are local there.
func (j *Jail) Listen(address string) (net.Listener, error) { return nil, errTODO }

// ListenPacket is Listen for UDP.
func (j *Jail) ListenPacket(address string) (net.PacketConn, error) { return nil, errTODO }

// Dial connects, from inside, to "tcp" or to a "unix" socket.
func (j *Jail) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return nil, errTODO
}

// RemoveAll removes a jail's folder, whatever modes its processes left in it.
func RemoveAll(dir string) error { return os.RemoveAll(dir) }
