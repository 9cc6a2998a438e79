package changes

import (
	"testing"

	"actionplane/internal/config"
)

func TestHiddenFilesAreNotThereInAnyKindOfMount(t *testing.T) {
	for _, mode := range []string{config.MountOverlay, config.MountRO, config.MountRW} {
		t.Run(mode, func(t *testing.T) {
			b := newBox(t, `mkdir -p a/b a.b keys data; for f in .env a/b/.env a.b/.env keys/k data/d; do echo canary >$f; done; echo 1 >a/f; chmod 750 a`)
			b.options.Mounts[0].Mode, b.options.Conceal, b.hide = mode, []string{b.host + "/data"}, append(b.hide, b.host+"/keys/**")
			const look = "grep -rsh '' . || true; stat -c %a a"
			same(t, "at first", b.inside(look), "1\n750\n")
			for _, step := range [][2]string{
				{"echo 2 >t; mv t a/f", "2\n750\n"},
				{"mkdir new; echo canary >new/.env; echo canary >keys/more", "2\n750\n"},
				{"echo canary >t; mv t .env", "2\n750\n"},
				{"chmod 700 a; mv a/b a/c", "2\n700\n"},
			} {
				b.onHost(step[0])
				same(t, step[0], b.inside(look), step[1])
			}
			if mode != config.MountRW {
				same(t, "the names", b.inside("find . | sort | xargs"), ". ./a ./a.b ./a/c ./a/f ./new\n")
			}
		})
	}
}

func TestAnEditOnTheHostDoesNotEndTheSandboxsProcesses(t *testing.T) {
	b := newBox(t, "echo 1 >.env")
	set := b.enter()
	for _, step := range []struct {
		script string
		need   Need
	}{{"true", Nothing}, {"touch f", Refresh}, {"cat f", Nothing}, {"echo 2 >t; mv t .env", Refresh}, {"mkdir d; touch d/.env", Rebuild}} {
		b.onHost(step.script)
		if need, err := set.Sync(); need != step.need || err != nil {
			t.Fatalf("%s: it needs %v, %v", step.script, need, err)
		}
	}
}

func TestRemovingAFolderLeavesItsHiddenAndProtectedFiles(t *testing.T) {
	b := newBox(t, "mkdir -p d/in e f; echo canary >d/in/.env; echo canary >.env; touch d/x d/in/y e/.mcp.json e/z f/.env f/keep")
	b.inside("rm -r d e f; ln -s /tmp f; echo mine >.env")
	report := b.diff()
	b.shows(report, "deleted d/in/y, deleted d/x, deleted e/z, withheld .env, withheld d, withheld d/in, withheld e, withheld e/.mcp.json, withheld f")
	b.commit()
	same(t, "the host", b.onHost("find . ! -type d | sort | xargs; cat .env"), "./.env ./d/in/.env ./e/.mcp.json ./f/.env ./f/keep\ncanary\n")
	same(t, "the sandbox", b.inside("find . | sort | xargs; cat .env"), ". ./.env ./d ./d/in ./e ./f\nmine\n")
	b.onHost("touch d/later")
	b.shows(b.diff(), "withheld .env, withheld e/.mcp.json, withheld f")
	b.discard()
	same(t, "the sandbox, after a discard", b.inside("find . ! -type d | sort | xargs"), "./d/later ./e/.mcp.json ./f/keep\n")
}

func TestAMountPointIsNoChange(t *testing.T) {
	b := newBox(t, "mkdir ../other")
	b.options.Mounts = append(b.options.Mounts, config.Mount{Host: b.top + "/other", At: "/w/lib/other", Mode: config.MountOverlay})
	b.inside("echo 1 >lib/other/f")
	b.shows(b.commit(), "added lib/other/f")
	same(t, "the hosts", b.onHost("ls -A . ../other"), ".:\n\n../other:\nf\n")
}

func TestTheDataFolderMayBeInTheMount(t *testing.T) {
	b := newBox(t, "mkdir -p sub/data/sandbox; echo canary >sub/data/store; touch sub/f")
	data := b.host + "/sub/data"
	b.dir, b.options.Journal, b.options.Conceal = data+"/sandbox", data+"/commits", []string{data}
	same(t, "the names", b.inside("find . | sort | xargs; rm -r sub; mkdir -p sub/data; echo mine >sub/data/store"), ". ./sub ./sub/f\n")
	if need, err := b.set.Sync(); need != Nothing || err != nil {
		t.Errorf("its own writes make it need %v, %v", need, err)
	}
	b.shows(b.commit(), "deleted sub/f, withheld sub/data")
	same(t, "the store", b.onHost("cat sub/data/store"), "canary\n")
}
