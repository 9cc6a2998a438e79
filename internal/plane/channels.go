package plane

import (
	"cmp"
	"errors"
	"fmt"

	"actionplane/internal/channel"
	"actionplane/internal/channel/desktop"
	"actionplane/internal/channel/slack"
	"actionplane/internal/channel/webhook"
	"actionplane/internal/config"
)

// channelSpecs describes the config's channels, with a warning for each whose settings
// cannot be used. That stops only that channel, and keeps its queue.
func (s setup) channelSpecs() (specs []channel.Spec, warnings config.Problems) {
	add := func(at config.Pos, spec channel.Spec, err error) {
		if err != nil {
			problems, ok := errors.AsType[config.Problems](err)
			if !ok {
				problems = config.Problems{{Pos: at, Message: fmt.Sprintf("channel %s: %v", spec.Name, err)}}
			}
			for _, problem := range problems {
				problem.Warning = true
				warnings = append(warnings, problem)
			}
			spec.Settings, spec.Open = problems.Error(), func(*channel.Port) (channel.Adapter, error) { return nil, problems }
		}
		specs = append(specs, spec)
	}
	channels := s.config.Channels
	for _, written := range channels.Webhooks {
		settings, unexpanded := s.secrets.Webhook(written)
		spec, err := webhook.Spec(settings)
		add(written.Pos, spec, cmp.Or(unexpanded, err))
	}
	for _, written := range channels.Slack {
		settings, err := s.secrets.Slack(written)
		add(written.Pos, slack.Spec(settings, s.events), err)
	}
	// A program that holds a plane has its own way to reach its user.
	if wanted := channels.Desktop.Enabled; wanted != nil && *wanted || wanted == nil && !s.hosted && desktop.Present() {
		specs = append(specs, desktop.Spec(channels.Desktop))
	}
	return specs, warnings
}
