//go:build linux && (amd64 || arm64)

package jail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// hostFolders are where the host's programs are.
var hostFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix/store", "/gnu/store"}

// hostSettings are the parts of /etc that programs need. None is a place for a key or a
// password: npmrc, pip.conf and gitconfig are left out, and ssl is there only in part.
var hostSettings = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "os-release", "debian_version",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies",
	"pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	"fonts", "X11", "chromium", "chromium.d", "terminfo", "inputrc", "mime.types", "protocols", "services",
	"perl", "maven/m2.conf", "maven/logging",
}

// hostSettingPrefixes are those whose names have a version.
var hostSettingPrefixes = []string{"python3", "java", "ld-musl-", "ImageMagick-"}

// procSecrets are the files of /proc that tell of the kernel's memory and devices. The
// host's root can read them with no capability.
var procSecrets = []string{"timer_list", "slabinfo", "vmallocinfo", "pagetypeinfo", "kpageflags", "kpagecount", "kpagecgroup", "tty"}

// base lists what every jail has, beside home and tmp.
func (s *Spec) base() []helper.Node {
	var nodes []helper.Node
	if s.Image == "" {
		nodes = hostImage(s.Tier)
	}
	paths := []string{"/sys/devices/system/cpu"}
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	if cards, shared := gpus("/dev", s.Limits.GPUs); len(cards) > 0 {
		devices = slices.Concat(devices, cards, shared)
		paths = append(paths, gpuFacts...)
	}
	if s.Tier == Landlock {
		paths = append(paths, "/proc", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts")
	}
	nodes = append(nodes, hostNodes(paths, s.Tier)...)
	for _, path := range devices {
		if unix.Access(path, unix.F_OK) == nil {
			nodes = append(nodes, helper.Node{Kind: helper.Device, At: path, Host: path})
		}
	}
	if s.Tier == Landlock {
		return nodes
	}
	return append(nodes, made...)
}

// made is what a jail with namespaces has of its own.
var made = []helper.Node{
	{Kind: helper.Proc, At: "/proc"},
	{Kind: helper.Terminals, At: "/dev/pts"},
	{Kind: helper.Shared, At: "/dev/shm"},
	{Kind: helper.Link, At: "/dev/ptmx", Data: "pts/ptmx"},
	{Kind: helper.Link, At: "/dev/fd", Data: "/proc/self/fd"},
	{Kind: helper.Link, At: "/dev/stdin", Data: "/proc/self/fd/0"},
	{Kind: helper.Link, At: "/dev/stdout", Data: "/proc/self/fd/1"},
	{Kind: helper.Link, At: "/dev/stderr", Data: "/proc/self/fd/2"},
	{Kind: helper.Link, At: "/var/tmp", Data: "/tmp"},
	{Kind: helper.Link, At: "/etc/mtab", Data: "/proc/self/mounts"},
	{Kind: helper.File, At: "/etc/passwd", Data: fmt.Sprintf(
		"root:x:0:0::/root:/bin/sh\n%s:x:%d:%[2]d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", agent, agentID, Home(Namespaces, ""))},
	{Kind: helper.File, At: "/etc/group", Data: fmt.Sprintf("root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", agent, agentID)},
	{Kind: helper.File, At: "/etc/hostname", Data: helper.Hostname + "\n"},
	{Kind: helper.File, At: "/etc/hosts", Data: "127.0.0.1 localhost " + helper.Hostname + "\n::1 localhost\n"},
	{Kind: helper.File, At: "/etc/resolv.conf", Data: "nameserver " + strings.TrimSuffix(Resolver, ":53") + "\n"},
	{Kind: helper.File, At: "/etc/nsswitch.conf", Data: "passwd: files\ngroup: files\nhosts: files dns\n"},
}

// recent is the host's image as it was last found. A burst of jails looks only once.
var recent struct {
	sync.Mutex
	tier  Tier
	found time.Time
	nodes []helper.Node
}

func hostImage(tier Tier) []helper.Node {
	recent.Lock()
	defer recent.Unlock()
	if recent.tier != tier || time.Since(recent.found) > time.Second {
		recent.tier, recent.found, recent.nodes = tier, time.Now(), hostNodes(hostPaths(), tier)
	}
	return slices.Clone(recent.nodes)
}

func hostPaths() []string {
	paths := append(slices.Clone(hostFolders), "/var/cache/fontconfig")
	for _, name := range hostSettings {
		paths = append(paths, "/etc/"+name)
	}
	names, _ := helper.Names(unix.AT_FDCWD, "/etc")
	for _, name := range names {
		if slices.ContainsFunc(hostSettingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			paths = append(paths, "/etc/"+name)
		}
	}
	return paths
}

// hostNodes shows those of some paths that the host has. A link into /usr stays a link.
// In the place of any other goes what it leads to.
func hostNodes(paths []string, tier Tier) (nodes []helper.Node) {
	for _, path := range paths {
		switch target, err := filepath.EvalSymlinks(path); {
		case err != nil:
		case target != path && within(target, "/usr") && tier == Namespaces:
			nodes = append(nodes, helper.Node{Kind: helper.Link, At: path, Data: target})
		default:
			nodes = append(nodes, helper.Node{Kind: helper.System, At: path, Host: target})
		}
	}
	return nodes
}

// gpuFacts are where drivers' libraries learn of their cards.
var gpuFacts = []string{"/sys/devices", "/sys/bus/pci", "/sys/class/drm", "/sys/class/kfd", "/sys/dev/char", "/sys/module", "/etc/OpenCL", "/etc/vulkan"}

// gpus finds the devices of exactly n cards, and those that all cards share. It gives
// none if there are fewer.
func gpus(dev string, n int) (cards, shared []string) {
	if n <= 0 {
		return nil, nil
	}
	for _, vendor := range [][]string{{"nvidia[0-9]*", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"}, {"dri/renderD*", "kfd"}} {
		cards, _ = filepath.Glob(filepath.Join(dev, vendor[0]))
		cards = slices.DeleteFunc(cards, func(card string) bool { return unix.Access(card, unix.R_OK|unix.W_OK) != nil })
		if len(cards) < n {
			continue
		}
		for _, name := range vendor[1:] {
			if _, err := os.Stat(filepath.Join(dev, name)); err == nil {
				shared = append(shared, filepath.Join(dev, name))
			}
		}
		return cards[:n], shared
	}
	return nil, nil
}
