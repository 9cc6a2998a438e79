package slack

import (
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/display"
)

// Whatever is not the plane's own wording goes into the text elements of rich_text
// blocks. Slack parses nothing there: a mention, a link or an emoji is an element of
// another type. Headers, buttons and the fallback text, which it does parse, hold only
// fixed words and channel.Words.

type object = map[string]any

type message struct {
	// fallback is what a notification shows.
	fallback string
	blocks   []object
}

// maxBlock is Slack's limit on a text, which is in characters and here in bytes.
const maxBlock = 3000

func span(text string) object { return object{"type": "text", "text": text} }

func bold(text string) object {
	return object{"type": "text", "text": text, "style": object{"bold": true}}
}

func rich(kind string, spans ...object) object {
	return object{"type": "rich_text", "elements": []object{{"type": kind, "elements": spans}}}
}

func paragraph(spans ...object) object { return rich("rich_text_section", spans...) }

func plain(text string) object { return object{"type": "plain_text", "text": text, "emoji": false} }

func header(text string) object { return object{"type": "header", "text": plain(text)} }

func button(id, label string, more object) object {
	more["type"], more["action_id"], more["text"] = "button", id, plain(label)
	return more
}

// say is a message in the plane's own words.
func say(text string) message { return literal(text, text) }

// literal is a message of any text, with what cannot be seen named.
func literal(fallback, text string) message {
	m := message{fallback: fallback}
	for text = legible(text); text != ""; {
		part := action.Cut(text, maxBlock)
		if end := strings.LastIndexAny(part, "\n "); len(part) < len(text) && end > maxBlock/2 {
			part = part[:end+1]
		}
		m.blocks, text = append(m.blocks, paragraph(span(part))), text[len(part):]
	}
	return m
}

func legible(text string) string {
	return display.Lines(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text))
}

// facts is a paragraph with a labelled line for each fact.
type facts []object

// maxFact keeps a fact to a few lines of a phone.
const maxFact = 300

// add leaves out an empty value, and keeps any other to its one line.
func (f *facts) add(label, value string) {
	if value == "" {
		return
	}
	if len(*f) > 0 {
		label = "\n" + label
	}
	*f = append(*f, bold(label+": "), span(action.Shorten(display.Line(action.Cut(value, 2*maxFact)), maxFact)))
}
