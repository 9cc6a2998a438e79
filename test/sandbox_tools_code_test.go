package test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func (w *workshop) code(language, code string) h.Outcome {
	w.t.Helper()
	return w.call("code_run", given{"language": language, "code": code, "stdin": "in"}).Is(succeeded)
}

func TestCodeRunsPython(t *testing.T) {
	h.NeedSandbox(t, "python3")
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, "mounts: [{host: project, at: /workspace, mode: rw}], env: {PYTHONPATH: /workspace/lib}")
		w.Write("project/main.py", "from facts import answer\n")
		w.Write("project/lib/facts.py", "answer = 42\n")
		o := w.open(door).code("python", "import main\nprint(__name__, main.answer, input())\n"+strings.Repeat("# padding\n", 20_000)+"1 / 0\n")
		h.Equal(t, "the output", o.Data.Text("exit_code")+" "+o.Data.Text("stdout"), "1 __main__ 42 in\n")
		h.Contains(t, o.Data.Text("stderr"), "line 20003", "1 / 0", "ZeroDivisionError")
		h.Equal(t, "what is left", w.sh("ls -A . /tmp | xargs"), ".: README lib main.py /tmp:\n")

		o = w.code("python", `import os
os.chdir(os.environ["OUTPUT_DIR"])
os.mkdir("sub")
for name, data in {"dot.png": b"\x89PNG\r\n\x1a\n\0", "sub/a b.json": b"[1]", "raw": b"\0\xff", "empty": b""}.items():
    open(name, "wb").write(data)
open("huge", "wb").truncate(17 << 20)
os.symlink("/workspace/README", "link")
os.symlink("/workspace", "folder")
os.mkfifo("pipe")`)
		h.Equal(t, "artifacts", fmt.Sprint(o.Data.Column("artifacts", "name")), "[dot.png empty raw sub/a b.json]")
		h.Equal(t, "one of them", o.Data.Get("artifacts.3").Normal(),
			h.JSON(fmt.Sprintf(`{"name":"sub/a b.json","sha256":"%x","size":3,"type":"application/json"}`, sha256.Sum256([]byte("[1]")))))
		blocks := w.blocks(o)
		h.Equal(t, "their blocks", fmt.Sprintf("%d %s %s %s %s %s", len(blocks), blocks[1].Text("type"), blocks[2].Get("resource.text"),
			blocks[3].Text("resource.blob"), blocks[4].Text("resource.uri"), blocks[4].Text("resource.text")), `5 image "" AP8= artifact:///sub/a%20b.json [1]`)
		h.Contains(t, o.Data.Get("skipped"), `"count":4`, "huge: it has 17825792 bytes", "link: it is not a regular file", "folder: it is not", "pipe: it is not")
		h.Equal(t, "what was too large", w.sh("stat -c %s "+o.Data.Text("output_dir")+"/huge"), "17825792\n")

		o = w.code("python", `import os; d = os.environ["OUTPUT_DIR"]; os.rmdir(d); os.symlink("..", d)`)
		h.Equal(t, "through a link in the folder's place", o.Data.Get("artifacts"), "")
	})
}

func TestCodeRunsJavaScript(t *testing.T) {
	h.NeedSandbox(t, "node")
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, projectMount)
		w.Write("project/node_modules/old/index.js", "module.exports = 1")
		w.Write("project/new.mjs", "export default 2")
		o := w.open(door).code("javascript", "sloppy = require('old');\nconsole.log(sloppy, require.main === module, require('fs').readFileSync(0, 'utf8'));\nnull.x")
		h.Equal(t, "CommonJS", o.Data.Text("exit_code")+" "+o.Data.Text("stdout"), "1 1 true in\n")
		h.Contains(t, o.Data.Text("stderr"), "/workspace/code-run.js:3")

		o = w.code("javascript", "import one from 'old'; import two from './new.mjs';\nconsole.log(one, await two, require('old'));\n"+
			"require('fs').writeFileSync(process.env.OUTPUT_DIR + '/out.txt', 'text');\nthrow new Error('late')")
		h.Equal(t, "a module", o.Data.Text("exit_code")+" "+o.Data.Text("stdout")+o.Data.Text("artifacts.0.name"), "1 1 2 1\nout.txt")
		h.Contains(t, o.Data.Text("stderr"), "/workspace/code-run.js:4")
		h.Equal(t, "an await that never settles", w.code("javascript", "await (new Promise(() => {}))").Data.Text("exit_code"), "13")
	})
}

func TestAMissingProgramGivesTheFix(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "sh", "cat")
	w := newWorkshop(t, projectMount+", env: {PATH: /workspace/bin}")
	w.Write("project/bin/sh", "#!/bin/sh\nPATH=/usr/bin exec /bin/sh \"$@\"\n")
	w.open(h.REST).refuses("code_run", given{"language": "python", "code": "1"}, "no python3 on its PATH")
	h.Equal(t, "without bash", w.sh("echo $0 #"+strings.Repeat("long ", 40_000)), "/bin/sh\n")
	w.sh("rm bin/sh")
	w.refuses("shell_run", given{"command": "true"}, "neither bash nor sh")
}
