//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

func TestNothingOutsideTheMountsIsReached(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		outside := newFolder(t, "canary", "secret")
		ro, rw := newFolder(t, "file", "old", "out", "-> "+outside), newFolder(t)
		dir := newFolder(t, "private", "secret")
		b := open(t, Spec{Tier: tier, Dir: dir, Mounts: []Mount{{Host: ro, At: ro}, {Host: rw, At: rw, Writable: true}}})
		b.says(fmt.Sprintf("cp %s/file %s/copy && cat %[2]s/copy", ro, rw), "old")
		b.refuses(
			"cat "+outside+"/canary", "ls "+outside, "echo >"+outside+"/new", "cat "+ro+"/out/canary", "cat "+dir+"/private",
			"echo new >"+ro+"/file", "rm "+ro+"/file", "ln "+ro+"/file "+rw+"/link", "ln "+outside+"/canary "+rw+"/link",
			"cat /etc/shadow", "ls /etc/ssl/private", "cat /proc/$PPID/root"+outside+"/canary",
			fmt.Sprintf("cat /proc/%d/environ", os.Getpid()), fmt.Sprintf("kill -0 %d", os.Getpid()),
		)
		if got := listing(outside) + "," + listing(rw) + "," + content(ro+"/file"); got != "canary,copy,old" {
			t.Errorf("the host has %s", got)
		}
	})
}

func TestTheSystemIsReadOnly(t *testing.T) {
	t.Parallel()
	b := open(t, Spec{})
	b.says(`for f in / /usr /etc /etc/passwd /dev /proc/sys/kernel/core_pattern /proc/sysrq-trigger /proc/self/oom_score_adj; do
		! test -w $f || echo $f; done`, "")
	b.says(`awk '$4 !~ /nosuid/ || $4 ~ /^rw/ { print $2 }' /proc/self/mounts | sort | xargs`, "/dev/pts /dev/shm /home/agent /tmp")
	b.says("id -un; hostname; grep CapBnd /proc/self/status | tr -dc 1-9; cat /proc/sys/user/max_user_namespaces", "agent\nsandbox\n0")
	b.refuses("cat /proc/keys", "head -1 /proc/timer_list", "ls /sys/fs")
	// Between fork and exec, that is the owner's program.
	if _, err := b.Start(Command{Args: []string{"/proc/self/exe", "-test.run=none"}}); helper.ABI() > 1 && !errors.Is(err, syscall.EACCES) {
		t.Errorf("/proc/self/exe: %v", err)
	}
}

func TestTheHelperHoldsNoFolderOfTheHost(t *testing.T) {
	t.Parallel()
	host := newFolder(t, "canary", "", "shown/", "")
	dir := newFolder(t, "canary", "")
	b := open(t, Spec{Dir: dir, Mounts: []Mount{overlay(dir, host+"/shown", "/w")}})
	for fd := range 100 {
		p, err := b.Start(Command{Args: []string{"sh", "-c", "ls canary || ls ../canary || ls ../../canary"}, Dir: helper.FDPath(fd)})
		if err == nil && p.Wait().Code == 0 {
			t.Errorf("descriptor %d leads out", fd)
		}
	}
}

// outcomes checks the errno of each call, given as "name ERRNO".
func (b box) outcomes(want ...string) {
	b.t.Helper()
	var names []string
	for _, line := range want {
		names = append(names, strings.Fields(line)[0])
	}
	b.says("exec env "+play("calls")+strings.Join(names, " "), strings.TrimSpace(strings.Join(want, "\n")))
}

func TestSystemCallsAreFiltered(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		rw := newFolder(t, "file", "")
		b := open(t, Spec{Tier: tier, Mounts: []Mount{self(), {Host: rw, At: rw, Writable: true}}})
		b.outcomes("mount EPERM", "bpf EPERM", "perf EPERM", "userns EPERM", "tiocsti EPERM", "setuid EPERM",
			"keyctl ENOSYS", "io_uring ENOSYS", "clone3 ENOSYS", "x32 ENOSYS", "pair ", "affinity ")
		if tier == Landlock {
			b.outcomes("vsock EACCES", "tcp EACCES", "udp EACCES", "unix EACCES", "datagrams EACCES")
		} else {
			b.outcomes("vsock EAFNOSUPPORT", "tcp ", "udp ", "unix ", "datagrams ")
		}
		b.refuses("chmod u+s "+rw+"/file", "chmod g+s "+rw+"/file")
		b.says("chmod 755 "+rw+"/file", "")
	})
}

func TestCommandsCannotTouchTheHelper(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Mounts: []Mount{self()}})
		b.outcomes("trace EPERM", "read EPERM", "limit EPERM", "nice EPERM", "signal ")
		b.says("echo still", "still")
	})
}

func serve(t *testing.T, listener net.Listener, err error) string {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go greet(listener)
	return listener.Addr().String()
}

func TestTheHostsSocketsAreOutOfReach(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		ro, rw := newFolder(t), newFolder(t)
		b := open(t, Spec{Tier: tier, Mounts: []Mount{self(), {Host: ro, At: ro}, {Host: rw, At: rw, Writable: true}}})
		addresses := [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "@" + ro}, {"unix", ro + "/s"}}
		if helper.ABI() >= 9 || tier == Landlock {
			addresses = append(addresses, [2]string{"unix", rw + "/s"})
		}
		for _, a := range addresses {
			listener, err := net.Listen(a[0], a[1])
			address := serve(t, listener, err)
			b.refuses(play("dial") + a[0] + " " + address)
			if _, err := b.Dial(t.Context(), a[0], address); err == nil {
				t.Errorf("Dial reached %s", address)
			}
		}
	})
}

func TestAFIFOInAReadOnlyMountLeadsNowhere(t *testing.T) {
	t.Parallel()
	ro := newFolder(t)
	must(t, unix.Mkfifo(ro+"/fifo", 0o666))
	fifo := sure(unix.Open(ro+"/fifo", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	defer unix.Close(fifo)
	open(t, Spec{Mounts: []Mount{{Host: ro, At: "/ro"}}}).run("echo x 1<>/ro/fifo")
	if n, err := unix.Read(fifo, make([]byte, 8)); !errors.Is(err, unix.EAGAIN) {
		t.Errorf("the host read %d, %v", n, err)
	}
}

func TestTheOwnerListensAndDialsInside(t *testing.T) {
	t.Parallel()
	b := open(t, Spec{Mounts: []Mount{self()}})
	b.says("tail -n +3 /proc/net/dev | cut -d: -f1 | grep -c lo", "1")
	// These addresses are the jail's own, and are used only in its network.
	for _, address := range []string{"198.18.0.1:443", "127.0.0.1:80"} {
		listener, err := b.Listen(address)
		b.says(play("dial")+"tcp "+serve(t, listener, err), "hello")
	}
	if out, _ := b.run(play("dial") + "tcp 198.18.0.2:443"); !strings.Contains(out, "connection refused") {
		t.Errorf("an address with no listener: %s", out)
	}

	packets := sure(b.ListenPacket(Resolver))
	defer packets.Close()
	b.start(play("dial") + "tcp name.test:80")
	query := make([]byte, 512)
	if n, _, err := packets.ReadFrom(query); err != nil || !strings.Contains(string(query[:n]), "\x04name\x04test") {
		t.Errorf("the resolver got %q, %v", query[:n], err)
	}

	for network, address := range map[string]string{"tcp": "127.0.0.1:81", "unix": "/tmp/s"} {
		if _, err := b.Dial(t.Context(), network, address); !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENOENT) {
			t.Errorf("%s with no listener: %v", address, err)
		}
		_, out := b.start(play("serve") + network + " " + address)
		awaitLine(t, out)
		conn := sure(b.Dial(t.Context(), network, address))
		if got, err := io.ReadAll(conn); string(got) != "hello\n" {
			t.Errorf("%s: %q, %v", address, got, err)
		}
		conn.Close()
	}
}

func TestRealProgramsWork(t *testing.T) {
	for program, script := range map[string]string{
		"git":     `git init -q r && cd r && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m 42 && git worktree add -q ../w && git -C ../w log --format=%s`,
		"python3": `python3 -c 'import ssl, subprocess, tempfile; tempfile.TemporaryFile(); subprocess.run(["echo", "42"])'`,
		"node":    `node -e 'console.log(require("child_process").execSync("echo 42").toString().trim())'`,
	} {
		t.Run(program, func(t *testing.T) {
			eachTier(t, func(t *testing.T, tier Tier) {
				need(t, tier, program)
				open(t, Spec{Tier: tier, Limits: usual}).says(script, "42")
			})
		})
	}
}

// elsewhere plays a role as root of a user namespace.
func elsewhere(t *testing.T, role string, args ...string) string {
	need(t, Namespaces)
	cmd := inUserNamespace(exec.Command("/proc/self/exe", args...), 0)
	cmd.Env = []string{roleVariable + "=" + role}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestLandlockHoldsWhereNamespacesAreBlocked(t *testing.T) {
	t.Parallel()
	need(t, Landlock)
	outside := newFolder(t, "canary", "secret")
	out := elsewhere(t, "blocked", newFolder(t), "echo mine >f; cat f "+outside+"/canary || echo refused")
	for _, want := range []string{"Why:user namespaces are turned off", "Fix:sysctl -w user.max_user_namespaces", "and seccomp\nmine\nrefused\n"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
}

func TestLandlockRefusesWhatItCannotHold(t *testing.T) {
	t.Parallel()
	need(t, Landlock)
	host, dir := newFolder(t, "sub/file", ""), newFolder(t)
	ro, rw := Mount{Host: host, At: host}, Mount{Host: host, At: host, Writable: true}
	for name, spec := range map[string]Spec{
		"overlay":  {Mounts: []Mount{overlay(dir, host, host)}},
		"mask":     {Mounts: []Mount{{Host: host, At: host, Mask: dir}}},
		"moved":    {Mounts: []Mount{{Host: host, At: "/w"}}},
		"image":    {Image: host},
		"files":    {Files: map[string][]byte{"/etc/x": nil}},
		"conceal":  {Mounts: []Mount{ro}, Conceal: []string{host + "/sub/file"}},
		"system":   {Conceal: []string{"/usr/bin"}},
		"freeze":   {Mounts: []Mount{rw}, Freeze: []string{host + "/sub/file"}},
		"ro in rw": {Mounts: []Mount{rw, {Host: host + "/sub", At: host + "/sub"}}},
		"its own":  {Mounts: []Mount{{Host: dir, At: dir}}},
	} {
		spec.Tier, spec.Dir = Landlock, dir
		if j, err := New(spec); err == nil {
			j.Close()
			t.Errorf("%s: built", name)
		} else if !strings.Contains(err.Error(), "the landlock tier cannot") {
			t.Errorf("%s: %v", name, err)
		}
	}
	open(t, Spec{Tier: Landlock, Mounts: []Mount{ro, {Host: host + "/sub", At: host + "/sub", Writable: true}}, Freeze: []string{host + "/x"}}).
		says("echo >"+host+"/sub/new", "")
}
