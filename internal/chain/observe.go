package chain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/provider"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
)

// outcome is what one dispatch showed.
type outcome struct {
	state  action.State
	effect action.SideEffect
	output action.Output
	why    *action.Error
}

func (o outcome) apply(a *action.Action, now time.Time) {
	a.To(o.state, now)
	a.SideEffect, a.Output, a.Error = o.effect, o.output, o.why
	if a.Effect == action.Read {
		a.SideEffect = action.SideEffectNone
	}
}

func ended(state action.State, effect action.SideEffect, class action.Class, code action.Code, message string) outcome {
	return outcome{state: state, effect: effect, why: &action.Error{Class: class, Code: code, Message: message}}
}

// observe says what happened, claiming no more than the answer proves.
func (c *Chain) observe(a *action.Action, capability *registry.Capability, answer provider.Answer, err error) outcome {
	if err != nil {
		return c.unanswered(a, capability, err)
	}
	raw, fault := answer.Result, answer.Error != nil
	if fault {
		raw = answer.Error
	}
	object, err := rawjson.Split(raw)
	if err != nil {
		return lost(a, errors.New("the answer is refused, since it could be read in more than one way: "+c.clean(err.Error(), maxText)))
	}
	raw, masked := c.Vault.MaskJSON(rawjson.OneLine(raw))

	o := outcome{state: action.Succeeded, effect: action.SideEffectApplied}
	if failed := fault || string(object.Get("isError")) == "true"; failed {
		clean := capability.Declared.CleanErrors
		if a.Effect == action.Read || answer.Clean || clean != nil && *clean {
			o = ended(action.Failed, action.SideEffectNone, action.FixArguments, action.CodeToolError, "The tool answered with an error, and changed nothing.")
		} else {
			o = ended(action.Failed, action.SideEffectUnknown, action.NeedsHuman, action.CodeToolError, "The tool answered with an error. It may have had an effect first.")
		}
	}
	o.output = action.Output{Payload: action.NewPayload(raw), Masked: masked, Fault: fault}
	return o
}

func (c *Chain) unanswered(a *action.Action, capability *registry.Capability, err error) outcome {
	switch {
	case errors.Is(err, errOutdated):
		return ended(action.Failed, action.SideEffectNone, action.Retryable, action.CodeNotSent,
			"The tool changed or went away just before the call was to be sent (actionplane tools diff). Nothing ran.")
	case a.Effect == action.Read && (errors.Is(err, errCancelled) || errors.Is(err, context.Canceled)):
		return ended(action.Cancelled, action.SideEffectNone, action.Retryable, action.CodeCancelled, "The read was cancelled.")
	case errors.Is(err, provider.ErrNotSent):
		cause := strings.TrimPrefix(c.clean(err.Error(), maxText), provider.ErrNotSent.Error()+": ")
		return ended(action.Failed, action.SideEffectNone, action.Retryable, action.CodeNotSent,
			fmt.Sprintf("Provider %s could not be reached: %s Nothing ran. Trying again later can help.", capability.Provider, sentence(cause)))
	case errors.Is(err, errTimeout):
		return lost(a, errTimeout)
	default:
		return lost(a, errors.New(c.clean(err.Error(), maxText)))
	}
}

// lost is the outcome of a call that may have been sent and was not answered.
func lost(a *action.Action, cause error) outcome {
	code, text := action.CodeAnswerLost, cause.Error()
	if errors.Is(cause, errTimeout) {
		code, text = action.CodeTimeout, fmt.Sprintf("%s of %s", text, timeout(a))
	}
	if a.Effect == action.Read {
		return ended(action.Failed, action.SideEffectNone, action.Retryable, code,
			fmt.Sprintf("The read gave no result: %s Trying again is safe.", sentence(text)))
	}
	return ended(action.Unknown, action.SideEffectUnknown, action.NeedsHuman, code, fmt.Sprintf(
		"The outcome is UNKNOWN: %s It may or may not have taken effect, and will not be sent again until a person settles it (actionplane resolve %s). "+
			"Do not try to do the same thing another way. Repeating this call is safe, and gives the outcome once it is known.", sentence(text), a.ID))
}
