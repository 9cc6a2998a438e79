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

func TestANewFileIsHiddenFromARunningJail(t *testing.T) {
	for _, mode := range []string{config.MountOverlay, config.MountRO} {
		t.Run(mode, func(t *testing.T) {
			b := newBox(t, "mkdir old; echo canary >.env; echo 1 >f")
			b.options.Mounts[0].Mode, b.hide = mode, append(b.hide, "**/keys")
			if b.enter(); mode == config.MountOverlay {
				b.inside("cd old; sleep 300 >/dev/null 2>&1 &")
			}
			for _, script := range []string{
				"echo canary >t; mv t .env", "echo canary >old/.env", "mkdir -p d/keys/in; echo canary >d/.env; echo canary >d/keys/in/k",
				"rm old/.env", "echo canary >old/.env",
			} {
				b.onHost(script)
				same(t, script, b.inside("grep -r '' ."), "./f:1\n")
			}
			if b.shows(b.diff(), ""); b.jails != 1 {
				t.Errorf("it took %d jails", b.jails)
			}
			b.onHost("mv d ../d")
			same(t, "with a folder gone", b.inside("ls"), "f\nold\n")
			b.onHost("mv ../d d")
			same(t, "with it back", b.inside("grep -r '' ."), "./f:1\n")
			b.shutDown()
			b.hide = nil
			b.shows(b.diff(), "")
			same(t, "once nothing is hidden", b.inside("cat old/.env d/keys/in/k"), "canary\ncanary\n")
		})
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
	if mark := b.workspace.index.Update(); mark != b.set.shown {
		t.Error("its own writes count as the host's")
	}
	b.shows(b.commit(), "deleted sub/f, withheld sub/data")
	same(t, "the store", b.onHost("cat sub/data/store"), "canary\n")
}
