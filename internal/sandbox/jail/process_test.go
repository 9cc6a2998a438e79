//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCommandsRun(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier})
		for script, code := range map[string]int{"true": 0, "exit 7": 7, "kill -TERM $$": 143} {
			if _, exit := b.run(script); exit != (Exit{Code: code}) {
				t.Errorf("%s: %+v", script, exit)
			}
		}
		b.says(`pwd; echo kept >note; echo x >"$TMPDIR/x"; cat`, Home(tier, b.spec.Dir))

		r, w, _ := os.Pipe()
		defer r.Close()
		p, err := b.Start(Command{Args: []string{"sh", "-c", `echo "$A $LANG $(pwd)" >&4`}, Env: []string{"A=1", "A=2"}, Dir: "/usr", Files: []*os.File{4: w}})
		must(t, err)
		w.Close()
		if got := awaitLine(t, r); got != "2 C.UTF-8 /usr" || p.Wait() != (Exit{}) {
			t.Errorf("got %q", got)
		}

		b.Close()
		if _, err := b.Start(Command{Args: []string{"true"}}); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		open(t, Spec{Tier: tier, Dir: b.spec.Dir}).says(`cat note; ls -A "$TMPDIR"`, "kept")
	})
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier})
		b.says("echo >plain", "")
		for _, c := range []struct {
			command Command
			want    error
		}{
			{Command{Args: []string{"no-such-program"}}, ErrNotFound},
			{Command{Args: []string{"./no-such-program"}}, ErrNotFound},
			{Command{Args: []string{"true"}, Env: []string{"PATH=/nowhere"}}, ErrNotFound},
			{Command{Args: []string{"true"}, Dir: "/nowhere"}, syscall.ENOENT},
			{Command{Args: []string{"./plain"}}, syscall.EACCES},
			{Command{Args: []string{"true", "a\x00b"}}, syscall.EINVAL},
			{Command{Args: []string{"true", strings.Repeat("x", 3<<20)}}, syscall.E2BIG},
			{Command{Args: []string{"true", strings.Repeat("x", maxCommand)}}, syscall.E2BIG},
		} {
			if _, err := b.Start(c.command); !errors.Is(err, c.want) {
				t.Errorf("%.20q: %v, want %v", c.command.Args, err, c.want)
			}
		}
		b.says("echo still", "still")
	})
}

func TestCommandsAtOnceKeepTheirOwnResults(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Limits: Limits{Memory: 1 << 30, Storage: 1 << 30, Processes: 256}})
		var group sync.WaitGroup
		for worker := range 8 {
			group.Go(func() {
				for i := range 20 {
					code := worker*10 + i%10
					if out, exit := b.run(fmt.Sprintf("echo %d; exit %[1]d", code)); out != fmt.Sprint(code) || exit != (Exit{Code: code}) {
						t.Errorf("%d: %q, %+v", code, out, exit)
					}
				}
			})
		}
		group.Wait()
		eventually(t, "the watch sleeps", func() bool { return !b.busy() && !b.gauges[0].awake.Load() })
	})
}

func TestNothingOfTheOwnersIsInherited(t *testing.T) {
	t.Setenv("JAIL_CANARY", "canary")
	leak := sure(unix.FcntlInt(2, unix.F_DUPFD, 200))
	defer unix.Close(leak)
	for _, tier := range []Tier{Namespaces, Landlock} {
		t.Run(string(tier), func(t *testing.T) {
			b := open(t, Spec{Tier: tier})
			b.says(`env | grep -c canary; cd /proc/$$/fd; echo *`, "0\n0 1 2 3") // the last is the listing's own
			b.says(`grep -E '^(SigIgn|SigBlk|Cap(Inh|Prm|Eff|Amb)):' /proc/self/status | tr -dc 1-9; grep -Ec '^(NoNewPrivs:.1|Seccomp:.2)' /proc/self/status`, "2")
		})
	}
}

// scatter leaves sleepers behind in each way that there is, says so, and sleeps itself.
func scatter(sleep string) string {
	return fmt.Sprintf(`trap '' TERM HUP; %s & setsid %[1]s & (setsid sh -c '%[1]s &' &); (%[1]s &); exec %[1]s`, sleep)
}

func TestKillEndsAllOfOneCommandAndSparesAnother(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier})
		doomedSleep, doomed := sleeper()
		sparedSleep, spared := sleeper()
		b.says(doomedSleep+" >/dev/null 2>&1 &", "")
		other, _ := b.start(fmt.Sprintf("(%s &); setsid %[1]s & wait", sparedSleep))
		p, out := b.start(scatter(doomedSleep))
		eventually(t, "all sleep", func() bool { return doomed() == 6 && spared() == 2 })

		p.Kill()
		if exit := p.Wait(); exit != (Exit{137, ErrKilled}) || doomed() != 0 || spared() != 2 {
			t.Errorf("%+v, with %d left and %d spared", exit, doomed(), spared())
		}
		if _, err := io.ReadAll(out); err != nil {
			t.Errorf("its pipe is still held: %v", err)
		}
		other.Kill()
		if spared() != 0 {
			t.Errorf("%d are left", spared())
		}
	})
}

func TestKillCatchesWhatKeepsForking(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier})
		sleep, _ := sleeper()
		other, _ := b.start(sleep)
		b.says(`echo '[ $1 = 9 ] && echo going; [ $1 -lt 3000 ] && { setsid sh hop $(($1 + 1)) & } || echo done' >hop`, "")
		p, out := b.start("sh hop 0")
		awaitLine(t, out)
		p.Kill()
		if rest, err := io.ReadAll(out); len(rest) > 0 || err != nil {
			t.Errorf("it went on: %q, %v", rest, err)
		}
		other.Signal(syscall.SIGTERM)
		if exit := other.Wait(); exit != (Exit{Code: 143}) {
			t.Errorf("the other: %+v", exit)
		}
	})
}

func TestCloseLeavesNothing(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier, Limits: Limits{Memory: 1 << 30, Processes: 64}})
		sleep, count := sleeper()
		p, _ := b.start(scatter(sleep))
		eventually(t, "all sleep", func() bool { return count() == 5 })
		b.Close()
		<-b.Done()
		if exit := p.Wait(); exit.Stopped != ErrClosed || count() != 0 { //nolint:errorlint // it is not wrapped
			t.Errorf("%+v, with %d left", exit, count())
		}
		p.Kill()
		for _, g := range b.cgroups.all {
			if _, err := os.Stat(g.path); err == nil {
				t.Errorf("%s is left", g.path)
			}
		}
	})
}

func TestKillingTheOwnerLeavesNothing(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		sleep, count := sleeper()
		owner := exec.Command("/proc/self/exe", string(tier), newFolder(t), scatter(sleep))
		owner.Env = []string{roleVariable + "=owner"}
		out := sure(owner.StdoutPipe())
		must(t, owner.Start())
		defer func() { _, _ = owner.Process.Kill(), owner.Wait() }()
		cgroups := strings.Fields(awaitLine(t, out))
		eventually(t, "all sleep", func() bool { return count() == 5 })
		must(t, owner.Process.Kill())
		eventually(t, "all end", func() bool { return count() == 0 })

		live := open(t, Spec{Tier: tier, Limits: Limits{Memory: 1 << 30}})
		for _, path := range cgroups {
			eventually(t, "its cgroup is swept", func() bool {
				for _, h := range hierarchies() {
					h.sweep()
				}
				return unix.Access(path, unix.F_OK) != nil
			})
		}
		live.says("echo still", "still")
	})
}

func TestTheHelpersEndIsTheJails(t *testing.T) {
	t.Parallel()
	b := open(t, Spec{})
	sleep, count := sleeper()
	p, _ := b.start(sleep)
	must(t, b.helper.Kill())
	<-b.Done()
	if exit := p.Wait(); !errors.Is(exit.Stopped, ErrClosed) || count() != 0 {
		t.Errorf("%+v, with %d left", exit, count())
	}
	if _, err := b.Folder("/tmp"); !errors.Is(err, ErrClosed) {
		t.Errorf("Folder: %v", err)
	}
}

func TestTerminal(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		b := open(t, Spec{Tier: tier})
		master, slave, err := b.Terminal()
		must(t, err)
		defer master.Close()
		p, err := b.Start(Command{Args: []string{"sh", "-c", "test -t 0 && echo ready >/dev/tty; exec sleep 60"}, Files: []*os.File{slave, slave, slave}, Terminal: true})
		must(t, err)
		slave.Close()
		if line := awaitLine(t, master); line != "ready\r" {
			t.Errorf("got %q", line)
		}
		sure(master.WriteString("\x03"))
		if exit := p.Wait(); exit != (Exit{Code: 130}) {
			t.Errorf("after ^C: %+v", exit)
		}
	})
}

func BenchmarkWarmCommand(t *testing.B) {
	b := open(t, Spec{Limits: usual})
	for t.Loop() {
		sure(b.Start(Command{Args: []string{"true"}})).Wait()
	}
}

var usual = Limits{Memory: 4 << 30, Storage: 8 << 30, Processes: 1024}

// BenchmarkFreshJail times a new jail with an overlay, and its first command.
func BenchmarkFreshJail(t *testing.B) {
	need(t, Namespaces)
	host, all := newFolder(t, "file", ""), newFolder(t)
	for t.Loop() {
		t.StopTimer()
		dir := sure(os.MkdirTemp(all, ""))
		spec := Spec{Tier: Namespaces, Dir: dir, Mounts: []Mount{overlay(dir, host, "/workspace")}, Limits: usual}
		t.StartTimer()
		j := sure(New(spec))
		sure(j.Start(Command{Args: []string{"true"}})).Wait()
		t.StopTimer()
		j.Close()
		t.StartTimer()
	}
}
