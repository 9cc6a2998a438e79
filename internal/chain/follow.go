package chain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/provider"
	"actionplane/internal/rawjson"
)

// follow waits for work that a provider has accepted, polling if the config says how.
func (c *Chain) follow(a *action.Action, w *watch) error {
	call, facts, err := c.afterwards(a)
	if err != nil {
		return err
	}
	async := call.capability.Declared.Async
	if async == nil {
		return c.finish(a, lost(a, errors.New("the config no longer says how to follow it")))
	}
	for end := a.AcceptedAt.Add(async.Within); ; {
		over := !time.Now().Before(end)
		if async.Poll != nil {
			if o, ended, err := c.poll(call, facts); err != nil {
				return err
			} else if ended {
				return c.finish(a, o)
			}
		}
		if over {
			return c.finish(a, lost(a, fmt.Errorf("the provider accepted the call, and has not ended it within %s", async.Within)))
		}
		pause := time.Until(end)
		if async.Poll != nil {
			pause = min(pause, async.Every)
		}
		if err := c.rest(a, w, pause); err != nil {
			return err
		}
	}
}

func (c *Chain) finish(a *action.Action, o outcome) error {
	next := a.Next()
	o.apply(next, action.Now())
	return c.conclude(a, next)
}

// poll looks once. A poll that fails says nothing of the work.
func (c *Chain) poll(call *call, facts *policy.Facts) (o outcome, ended bool, err error) {
	a := call.action
	arguments, err := call.capability.Rules.Arguments(policy.StepPoll, facts)
	if err != nil {
		return lost(a, fmt.Errorf("the provider accepted the call, but it cannot be followed: %w", err)), true, nil
	}
	read, err := c.look(c.life, a, action.RolePoll, call.capability.Declared.Async.Poll.Call, arguments)
	if err != nil || read.State != action.Succeeded {
		return o, false, err
	}
	if o, ended, _ = progressed(call, facts, read.Output); ended {
		o.returns, err = read.Returns, c.label(a.TaskID, read.Returns) // the report becomes the action's result
	}
	return o, ended, err
}

// progressed returns the outcome that a report on accepted work gives, if it gives one.
func progressed(call *call, facts *policy.Facts, report action.Output) (o outcome, ended bool, err error) {
	facts.Observed, facts.Now = report.Tree(), action.Now()
	done, failed, err := call.capability.Rules.Finished(facts)
	if err != nil || !done && !failed {
		return o, false, err
	}
	if o = (outcome{state: action.Succeeded, effect: action.SideEffectApplied}); failed {
		o = toolError()
		result, _ := rawjson.Split(report.Data)
		report.Payload, report.Failed = action.NewPayload(result.With("isError", []byte("true")).Append(nil)), true
	}
	o.output, o.verify = report, call.capability.Declared.Verify != nil && call.action.Effect != action.Read
	return o, true, nil
}

// callbackWait is how long a callback waits for the answer that it has overtaken.
const callbackWait = 5 * time.Second

// ErrUnsigned is all that a caller learns who cannot prove to be the provider.
var ErrUnsigned = errors.New("the callback is not signed for this action")

// Callback takes a provider's report on work that it accepted. It is signed as a
// Standard Webhook whose id starts with the action's, so it counts for no other.
func (c *Chain) Callback(ctx context.Context, id string, header http.Header, body []byte) (action.State, error) {
	w := c.watchers.watch(id, nil)
	defer c.watchers.forget(w)
	a, err := c.signedFor(id, header, body)
	if err != nil {
		c.RecordRefusal(action.Actor{}, "callback for "+id, err)
		return "", ErrUnsigned
	}
	if _, err := rawjson.Parse(body); err != nil {
		return "", errorf(ErrInvalid, "the body cannot be read: %v", err)
	}
	report := c.output(provider.JSONAnswer(body).Result, false, false)
	for {
		if a = c.watchers.latest(w, a); a.State == action.Running && !a.Answered() {
			if err := c.rest(a, w, callbackWait); errors.Is(err, errMovedOn) && ctx.Err() == nil {
				continue
			}
			return a.State, errorf(ErrConflict, "action %s has not been accepted yet: send the callback again", id)
		}
		// One that was settled as not done is still listened for, so that a wrong word shows.
		if a.AcceptedAt.IsZero() && (a.LostAt.IsZero() || a.State != action.Unknown && !a.Harmless()) {
			return a.State, nil // it has been heard already
		}
		call, facts, err := c.afterwards(a)
		if err != nil {
			return "", err
		}
		o, ended, err := progressed(call, facts, report)
		if err != nil {
			return "", errorf(ErrInvalid, "%v", err)
		}
		if ended && !a.State.Final() {
			err = c.finish(a, o)
		} else if o.state == action.Succeeded {
			next := a.Next()
			addLateAnswer(next, o)
			err = c.conclude(a, next)
		}
		if !errors.Is(err, errMovedOn) {
			return c.watchers.latest(w, a).State, err
		}
	}
}

func (c *Chain) signedFor(id string, header http.Header, body []byte) (*action.Action, error) {
	a, err := c.Store.Action(id)
	if err != nil {
		return nil, err
	}
	capability := c.Registry.Catalog().Find(a.Capability)
	if capability == nil || capability.Declared.Async == nil || capability.Declared.Async.CallbackSecret == "" {
		return nil, errors.New("its capability declares no callback")
	}
	secret, err := c.Secret(capability.Declared.Async.CallbackSecret)
	if err != nil {
		return nil, err
	}
	webhook, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		webhook, err = standardwebhooks.NewWebhook(secret)
	}
	if err == nil && !strings.HasPrefix(header.Get(standardwebhooks.HeaderWebhookID), id) {
		err = errors.New("its webhook-id does not start with the action's id")
	}
	if err == nil {
		err = webhook.Verify(body, header)
	}
	return a, err
}
