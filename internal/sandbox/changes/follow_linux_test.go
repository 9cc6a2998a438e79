package changes

import (
	"strings"
	"testing"
)

func TestWhatIsNoChangeGivesWayToTheHost(t *testing.T) {
	const files, look = "mkdir d; echo 0 >f; echo 0 >d/a; seq 100000 >big; ln -s f l", "find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cksum"
	// Steps that start with ! are the host's.
	for name, steps := range map[string]string{
		"a touch":                 "touch f big; chmod u+w d/a|!echo 1 >>f; echo 1 >>big; echo 1 >t; mv t d/a",
		"an edit put back":        "echo 1 >f; ln -sf big l|echo 0 >f; ln -sf f l|!echo 2 >f; ln -sf d l",
		"a deletion on the host":  "touch f d/a|!rm -r f d|true|!echo 1 >f; echo 1 >d",
		"a change of kind":        "touch f|!rm f; mkdir f; echo 1 >f/a",
		"the same edit":           "echo 1 >f; rm d/a|!echo 1 >f; rm d/a|true|!echo 2 >f; echo 2 >d/a",
		"a folder's mode":         "touch d/a|!chmod 700 d",
		"a folder made again":     "rm -r d; mkdir d; echo 0 >d/a|!echo 1 >d/a",
		"a folder made with less": "echo 0 >d/b|!echo 0 >d/b|rm -r d; mkdir d; echo 0 >d/a|!echo 1 >d/a; rm d/b",
		"a new jail for a folder": "rm -r d; mkdir d; echo 0 >d/a|!echo 1 >d/new",
	} {
		for _, when := range []string{"while it runs", "while it is down"} {
			t.Run(name+" "+when, func(t *testing.T) {
				b := newBox(t, files)
				for step := range strings.SplitSeq(steps, "|") {
					script, hosts := strings.CutPrefix(step, "!")
					if !hosts {
						b.inside(script)
						must(t, b.set.takeNotes())
						continue
					} else if when == "while it is down" {
						b.shutDown()
					}
					b.onHost(script)
				}
				same(t, "the sandbox", b.inside(look), b.onHost(look))
				if when == "while it runs" && b.jails != 1 && !strings.Contains(name, "new jail") {
					t.Errorf("it took %d jails", b.jails)
				}
				b.inside("echo agent >>big; rm -r f; echo agent >f")
				must(t, b.diff().Conflict())
			})
		}
	}
}

func TestAFileThatIsOpenKeepsItsWrites(t *testing.T) {
	b := newBox(t, "echo 0 >f; echo 0 >g")
	b.inside("mkfifo /tmp/go /tmp/done; exec 3>>f 4>>g; (read x </tmp/go; echo agent >&3; exec 3>&- 4>&-; echo >/tmp/done) >/dev/null 2>&1 &")
	b.set.Note()
	b.onHost("echo 1 >f; echo 1 >g")
	b.inside("echo >/tmp/go; cat /tmp/done")
	same(t, "the sandbox", b.inside("cat f g"), "0\nagent\n1\n")
	b.shows(b.diff(), "modified f, conflict f")
}

func TestChangesStayWithTheirFolderWhenItIsMountedElsewhere(t *testing.T) {
	b := newBox(t, "echo 0 >f; echo 0 >g")
	b.inside("echo 1 >f; echo 1 >g")
	b.onHost("echo 2 >g")
	b.diff()
	b.shutDown()
	b.options.Mounts[0].At = "/src"
	b.shows(b.diff(), "modified /src/f, modified /src/g, conflict /src/g")
}

func TestADiscardNeedsNoRoomAndFreesSome(t *testing.T) {
	b := newBox(t, "true")
	b.limits.Storage = 4 << 20
	const fill = "head -c 2500000 /dev/zero >"
	b.inside(fill + "big; echo 1 >small")
	saved := b.discard("small")
	same(t, "the sandbox", b.inside("ls"), "big\n")
	saved = b.restore(saved)
	same(t, "restored", b.inside("cat small; wc -c <big"), "1\n2500000\n")
	b.restore(saved)
	same(t, "restored again", b.inside("ls; wc -c <big"), "big\n2500000\n")

	b.inside("echo work >work")
	b.stop()
	b.onHost(fill + b.set.upper(b.workspace.overlays[0]) + "/more")
	b.refused(b.enter().Snapshot(t.Context(), b, "full"), "no room")
	same(t, "the snapshot", b.discard("big", "more"), "")
	same(t, "the sandbox, with room again", b.inside(fill+"new; ls"), "new\nwork\n")
	must(t, b.Room(1<<20))
}
