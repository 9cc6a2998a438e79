//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// stops checks that a script is stopped for a quota.
func (b box) stops(script, term string) {
	b.t.Helper()
	var quota *QuotaError
	if out, exit := b.run(script); !errors.As(exit.Stopped, &quota) || quota.Term != term {
		b.t.Errorf("%s\ngave %.200q, %+v; want the %s quota", script, out, exit, term)
	}
}

func TestAMemoryHogIsStopped(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Mounts: []Mount{self()}, Limits: Limits{Memory: 96 << 20}})
		b.says(play("hog")+"16 30ms", "")
		b.stops(play("hog")+"256 20s; true", "memory")
		b.stops("for i in 1 2 3 4; do "+play("hog")+"40 20s & done; wait", "memory")
		if b.cgroups.by["memory"] == nil {
			b.outcomes("memfd ENOSYS")
		}
		if tier == Namespaces {
			b.stops("head -c 200M /dev/zero >/dev/shm/big", "memory")
			b.says("ls /dev/shm", "")
		}
		b.says("echo still", "still")
	})
}

func TestAForkLoopIsStopped(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Mounts: []Mount{self()}, Limits: Limits{Processes: 24}})
		sleep, count := sleeper()
		b.says("for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.03 & done; wait", "")
		b.stops("for i in $(seq 400); do setsid "+sleep+" & done; wait", "processes")
		if count() != 0 {
			t.Errorf("%d are left", count())
		}
		b.stops(play("threads"), "processes")
		b.says("echo still", "still")
	})
}

func TestADiskFillerIsStopped(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Limits: Limits{Storage: 4 << 20}})
		b.says("head -c 2M /dev/zero >fits", "")
		if err := errors.Join(b.Room(1<<20), b.Room(0)); err != nil || !errors.As(b.Room(3<<20), new(*QuotaError)) {
			t.Errorf("Room: %v, %v", err, b.Room(3<<20))
		}
		for _, filler := range []string{
			"head -c 64M /dev/zero >f; true",
			"for i in $(seq 64); do head -c 1M /dev/zero >f$i; done",
			"seq -f f%g 1500 | xargs touch; sleep 20",
			"mkdir f; exec >f/big; chmod 0 f; head -c 3M /dev/zero",
		} {
			b.stops(filler, "storage")
			b.stops("echo more >>fits", "storage")
			b.says("chmod -R u+rwx .; rm -rf f f[0-9]*", "")
			b.says("echo more >>fits", "")
		}
		b.stops("exec >f; rm f; head -c 3M /dev/zero; sleep 20", "storage")
		b.says("echo more >>fits", "")
	})
}

func TestWhatIsLeftInTheBackgroundCountsToo(t *testing.T) {
	t.Parallel()
	host, dir := newFolder(t), newFolder(t)
	spec := Spec{Dir: dir, Mounts: []Mount{overlay(dir, host, "/w")}, Limits: Limits{Storage: 4 << 20}}
	b := open(t, spec)
	b.says("mkfifo go", "")
	p, out := b.start("(read x <go; for i in $(seq 64); do head -c 1M /dev/zero >/w/f$i; done; sleep 20; echo survived) &")
	if exit := p.Wait(); exit != (Exit{}) {
		t.Fatal(exit)
	}
	must(t, sure(b.Folder("/home/agent")).Root.WriteFile("go", []byte("\n"), 0))
	if n, _ := out.Read(make([]byte, 64)); n > 0 {
		t.Error("it was not stopped")
	}

	// A jail that starts past its quota can still make room.
	b.Close()
	b = open(t, spec)
	b.stops("echo >/w/more", "storage")
	b.says("rm /w/*", "")
	b.says("echo >/w/more", "")
}

func TestAJailFarPastItsStorageRunsNothing(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "home"+strings.Repeat("/d", deepest+1)+"/", "")
	b := open(t, Spec{Dir: dir, Limits: Limits{Storage: 1 << 30}})
	if _, err := b.Start(Command{Args: []string{"true"}}); !errors.As(err, new(*QuotaError)) {
		t.Errorf("with a tree too deep to measure: %v", err)
	}
	must(t, RemoveAll(dir+"/home/d"))
	b.says("echo x >f", "")
}

func TestCPU(t *testing.T) {
	t.Parallel()
	b := open(t, Spec{Mounts: []Mount{self()}, Limits: Limits{CPU: 1}})
	b.says("nice", fmt.Sprint(min(19, 25-sure(unix.Getpriority(unix.PRIO_PROCESS, 0)))))
	if g := b.cgroups.by["cpu"]; g != nil {
		files := settings("cpu", g.version, b.spec.Limits)
		if got := strings.TrimSpace(helper.Read(g.fd, files[0])); got != files[1] {
			t.Errorf("%s is %s", files[0], got)
		}
		if g.version == 1 {
			b.says("grep -c '[:,]cpu[:,].*"+filepath.Base(g.path)+"' /proc/self/cgroup", "1")
		}
		return
	}
	b.says("nproc", "1")
	b.outcomes("affinity EPERM")
	if term := Probe(Namespaces, newFolder(t), Limits{CPU: 0.5})["cpu"]; term.How != "" || term.Fix == "" {
		t.Errorf("half a core: %+v", term)
	}
}

func TestProbe(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		dir := newFolder(t)
		terms := Probe(tier, dir, Limits{CPU: float64(runtime.NumCPU()), Memory: 1 << 30, Storage: 1 << 30, Processes: 64, GPUs: 1000})
		for name := range unmet("", "") {
			met := name != "gpu" && (tier == Namespaces || name != "overlay" && name != "network")
			if term := terms[name]; (term.How != "") != met || !met && (term.Why == "" || term.Fix == "") {
				t.Errorf("%s: %+v", name, term)
			}
		}
		if got := listing(dir); got != "" {
			t.Errorf("it left %s", got)
		}
	})
}

func TestProbeNamesAContainersProc(t *testing.T) {
	t.Parallel()
	if out := elsewhere(t, "masked", newFolder(t)); !strings.Contains(out, "/proc cannot be mounted") || !strings.Contains(out, "systempaths=unconfined") {
		t.Error(out)
	}
}

func TestDiagnose(t *testing.T) {
	t.Parallel()
	mounting := &helper.Failure{Step: "making mounts private", Errno: unix.EACCES}
	for _, c := range []struct {
		err            error
		setting, value string
		want           string
	}{
		{mounting, "kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser"},
		{unix.EPERM, "kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{unix.EPERM, "", "", "seccomp=unconfined"},
		{unix.ENOSPC, "user/max_user_namespaces", "100", "user.max_*_namespaces"},
		{&helper.Failure{Step: "mounting /usr", Errno: unix.ENOSYS}, "", "", "Linux 5.14"},
	} {
		if _, fix := diagnose(Namespaces, c.err, func(name string) string { return map[string]string{c.setting: c.value}[name] }); !strings.Contains(fix, c.want) {
			t.Errorf("%v: %s", c.err, fix)
		}
	}
}

func TestExactlySoManyGPUsAreChosen(t *testing.T) {
	t.Parallel()
	dev := newFolder(t, "nvidia0", "", "nvidia1", "", "nvidiactl", "", "nvidia-modeset", "", "dri/renderD128", "")
	for n, want := range []string{"", "nvidia0 nvidiactl", "nvidia0 nvidia1 nvidiactl", ""} {
		if got := strings.ReplaceAll(strings.Join(slices.Concat(gpus(dev, n)), " "), dev+"/", ""); got != want {
			t.Errorf("%d: %s", n, got)
		}
	}
}

const (
	someMounts = "30 1 0:1 / /cg/both rw - cgroup cgroup rw,cpu,cpuacct\n31 1 0:2 /box /cg/memory rw shared:1 - cgroup cgroup rw,memory\n" +
		"32 1 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n33 1 0:4 / /cg/set rw - cgroup cgroup rw,cpuset\n"
	someMemberships = "4:cpuset:/\n3:cpu,cpuacct:/a\n2:memory:/box/b\n1:pids:/\n0::/user.slice/c.scope\n"
)

func TestCgroupsAreSoughtBeneathThePlanesOwn(t *testing.T) {
	t.Parallel()
	want := []hierarchy{{"/cg/both/a", 1, []string{"cpu"}}, {"/cg/memory/b", 1, []string{"memory"}}, {"/cg/unified/user.slice/c.scope", 2, nil}}
	if got := findHierarchies(someMemberships, someMounts); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	if got := findHierarchies("0::/../outside\n2:memory:/elsewhere\n", someMounts); got != nil {
		t.Errorf("outside what is mounted: %v", got)
	}
}

func FuzzFindHierarchies(f *testing.F) {
	f.Add(someMemberships, someMounts)
	f.Fuzz(func(t *testing.T, memberships, mounts string) {
		for _, h := range findHierarchies(memberships, mounts) {
			if h.dir == "" || h.version == 1 && len(h.controllers) == 0 {
				t.Errorf("%+v", h)
			}
		}
	})
}

// The folder here only looks like a cgroup: this checks what is written, not the kernel's answer.
func TestOnlyACgroupOfThePlanesOwnIsTakenOver(t *testing.T) {
	t.Parallel()
	if !delegated("/") {
		t.Skip("under systemd, root takes over only a cgroup that is marked")
	}
	own := fmt.Sprintln(os.Getpid())
	for members, want := range map[string]string{own: strings.TrimSpace(own) + "+memory", own + "1\n": ""} {
		dir := newFolder(t, "cgroup.controllers", "io memory\n", "cgroup.subtree_control", "", "cgroup.procs", members, planeLeaf+"/cgroup.procs", "")
		delegate(hierarchy{dir: dir, version: 2}, controllers)
		if got := content(dir+"/"+planeLeaf+"/cgroup.procs") + content(dir+"/cgroup.subtree_control"); got != want {
			t.Errorf("with %q, wrote %q", members, got)
		}
	}
}
