package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/rawjson"
)

// checkCall checks a call that the plane would make against the tool that it
// names, and reports each problem. It gives one that forbids the call, if any.
func (c *compiler) checkCall(name string, call config.Call, read bool) (fault error) {
	report := c.fail
	if c.providerPending(call.Call) {
		report = c.warn
	}
	refuse := func(pos config.Pos, format string, args ...any) {
		fault = errors.New(name + fmt.Sprintf(format, args...))
		report(pos, "%v", fault)
	}
	called := c.policy.tools[call.Call]
	if called == nil {
		refuse(call.Pos, ".call: %s is no known tool%s", call.Call, c.toolHint(call.Call))
		if c.providerPending(call.Call) {
			return nil // until then, the call fails by itself
		}
		return fault
	}
	c.readers[called] = c.readers[called] || read
	if read && called.tool.Traits.Effect != action.Read {
		refuse(call.Pos, ".call: %s is not known to be a read; if it changes nothing, declare `effect: read` on it", call.Call)
	}
	fixed, _ := rawjson.Split(called.tool.Config.Fixed) // most tools have none
	for _, arg := range slices.Sorted(maps.Keys(call.Args)) {
		if hint, lacks := c.shape(called).Lacks(arg); lacks {
			refuse(call.Args[arg].Pos, ".args: %s has no argument %q%s", call.Call, arg, hint)
		} else if fixed.Get(arg) != nil {
			refuse(call.Args[arg].Pos, ".args: the argument %q of %s is fixed", arg, call.Call)
		}
	}
	for _, arg := range c.shape(called).Required() {
		if _, given := call.Args[arg]; !given && fixed.Get(arg) == nil {
			refuse(call.Pos, ".args: %s requires the argument %q", call.Call, arg)
		}
	}
	return fault
}
