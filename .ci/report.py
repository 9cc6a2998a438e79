"""Print `go test -json` as a plain run would, and fail if a test failed or was skipped, or none ran."""

import json
import sys
from collections import Counter, defaultdict


def main() -> int:
    said: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    ended: Counter[str] = Counter()
    for line in sys.stdin:
        event = json.loads(line)
        action, package, test = event["Action"], event.get("Package", ""), event.get("Test", "")
        output = event.get("Output", "")
        if not test:
            if action == "fail":  # a panic or a timeout leaves tests that never end
                for key in [key for key in said if key[0] == package]:
                    print(*said.pop(key), sep="", end="")
            if output != "PASS\n":
                print(output, end="", flush=True)
        elif action in ("pass", "fail", "skip"):
            ended[action] += 1
            lines = said.pop((package, test), [])
            if action != "pass":
                print(*lines, sep="", end="")
        elif output and not output.startswith("=== "):
            said[package, test].append(output)
    print(f"{ended['pass']} passed, {ended['fail']} failed, {ended['skip']} skipped")
    return int(ended["fail"] > 0 or ended["skip"] > 0 or ended["pass"] == 0)


if __name__ == "__main__":
    sys.exit(main())
