//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// Probe finds what this machine can enforce, by building a real jail of a tier under
// dir. Its terms are isolation, overlay, network, cpu, memory, storage, processes and
// gpu. If isolation is unmet, so are the others.
func Probe(tier Tier, dir string, limits Limits) map[string]Term {
	spec, err := probeSpec(tier, dir, limits)
	if spec.Dir != "" {
		defer func() { _ = RemoveAll(filepath.Dir(spec.Dir)) }()
	}
	if err != nil {
		return unmet(err.Error(), "make the data folder writable, with room on its disk")
	}
	overlay := Term{How: "overlayfs in a user namespace"}
	j, err := New(spec)
	if failedAt(err, helper.StepOverlay) {
		overlay = Term{
			Why: "an overlay cannot be mounted with its changes in " + dir + ": " + cause(err),
			Fix: "keep the data folder on ext4, xfs, btrfs or tmpfs (in a container, on a volume), or use mounts of mode ro or rw",
		}
		spec.Mounts = nil
		j, err = New(spec)
	}
	if err != nil {
		return unmet(diagnose(tier, err, func(name string) string {
			return strings.TrimSpace(helper.Read(unix.AT_FDCWD, "/proc/sys/"+name))
		}))
	}
	defer j.Close()
	terms := j.terms
	terms["isolation"] = Term{How: "user, mount, pid, network, IPC and UTS namespaces, and seccomp"}
	terms["overlay"], terms["network"] = overlay, Term{How: "a network namespace with only loopback"}
	if tier == Landlock {
		const fix = "allow user namespaces"
		terms["isolation"] = Term{How: fmt.Sprintf("Landlock %d and seccomp", helper.ABI())}
		terms["overlay"] = Term{Why: "the landlock tier has no overlay", Fix: fix + ", or use mounts of mode ro or rw"}
		terms["network"] = Term{Why: "the landlock tier has no network at all", Fix: fix}
	}
	return terms
}

func probeSpec(tier Tier, dir string, limits Limits) (Spec, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		dir, err = os.MkdirTemp(dir, "probe-")
	}
	if err != nil {
		return Spec{}, err
	}
	spec := Spec{Tier: tier, Dir: dir + "/jail", Limits: limits}
	if tier != Namespaces {
		return spec, nil
	}
	m := Mount{Host: dir + "/lower", At: "/probe", Upper: dir + "/upper", Work: dir + "/work"}
	spec.Mounts = []Mount{m}
	return spec, errors.Join(os.Mkdir(m.Host, 0o700), os.Mkdir(m.Upper, 0o700), os.Mkdir(m.Work, 0o700))
}

func failedAt(err error, step string) bool {
	var failure *helper.Failure
	return errors.As(err, &failure) && strings.HasPrefix(failure.Step, step)
}

func cause(err error) string {
	var errno unix.Errno
	if errors.As(err, &errno) && errno != 0 {
		return errno.Error()
	}
	return err.Error()
}

// diagnose says why a jail could not be built, given a way to read the kernel's settings.
func diagnose(tier Tier, err error, setting func(name string) string) (why, fix string) {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	started := errors.As(err, new(*helper.Failure))
	switch {
	case errors.Is(err, errOldLandlock):
		return err.Error(), "allow user namespaces, or use Linux 6.12 or later with landlock in its lsm= list"
	case tier == Landlock:
	case errors.Is(err, unix.ENOSPC) && !started && setting("user/max_user_namespaces") == "0":
		return "user namespaces are turned off (user.max_user_namespaces is 0)", "sysctl -w user.max_user_namespaces=15000"
	case errors.Is(err, unix.ENOSPC) && !started:
		return `no more namespaces may be made, which the kernel calls "no space left on device"`, "raise the sysctls user.max_*_namespaces, or run fewer sandboxes"
	case denied && setting("kernel/unprivileged_userns_clone") == "0":
		return "only root may make user namespaces (kernel.unprivileged_userns_clone is 0)", "sysctl -w kernel.unprivileged_userns_clone=1"
	case denied && failedAt(err, helper.StepProc) && setting("kernel/apparmor_restrict_unprivileged_userns") != "1":
		return "a new /proc cannot be mounted, as in a container that masks parts of its own",
			"start the container with --security-opt systempaths=unconfined (Podman: unmask=ALL; Kubernetes: procMount: Unmasked)"
	case denied && setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces, as it does by default from Ubuntu 24.04",
			"install this program in /usr/local/bin, copy packaging/apparmor/actionplane to /etc/apparmor.d and load it with apparmor_parser -r (in a container: --security-opt seccomp=unconfined, apparmor=unconfined and systempaths=unconfined)"
	case denied:
		return "namespaces are refused here, as in a container with the default profile (" + err.Error() + ")",
			"start the container with --security-opt seccomp=unconfined, apparmor=unconfined and systempaths=unconfined; under systemd, drop RestrictNamespaces"
	case errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EINVAL):
		return "this kernel lacks something that a sandbox needs (" + err.Error() + ")", "use Linux 5.14 or later, built with user namespaces and seccomp"
	}
	return err.Error(), "see that the machine has memory, processes and descriptors to spare, and that this program can be run again as /proc/self/exe"
}
