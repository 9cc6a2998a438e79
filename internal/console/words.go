package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// sentence gives a phrase its capital and its stop.
func sentence(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	if word, _, _ := strings.Cut(phrase, " "); size > 0 && !strings.ContainsAny(word, "._/") {
		phrase = string(unicode.ToUpper(first)) + phrase[size:]
	}
	if phrase != "" && !strings.ContainsAny(phrase[len(phrase)-1:], ".?!") {
		phrase += "."
	}
	return phrase
}

// The page's script puts times in the reader's zone, and keeps those that are relative true.
func moment(class string, t time.Time, words string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s</time>`, class, t.UTC().Format(time.RFC3339), words))
}

func at(t time.Time) template.HTML {
	return moment("at", t, t.UTC().Format("2 Jan 2006, 15:04:05 UTC"))
}

func ago(t time.Time) template.HTML {
	words := span(time.Since(t).Abs().Round(time.Minute))
	switch since := time.Since(t); {
	case since.Abs() < time.Minute:
		words = "just now"
	case since > 0:
		words += " ago"
	default:
		words = "in " + words
	}
	return moment("ago", t, words)
}

// span is a length of time, in its largest unit.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < 10*time.Second:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// tone is the colour of a state, an outcome or a status. It only adds to the word.
func tone(name any) string {
	switch strings.ToLower(fmt.Sprint(name)) {
	case "succeeded", "completed", "allow", "allowed", "approved", "passed", "up":
		return "good"
	case "failed", "denied", "deny", "refused", "down":
		return "bad"
	case "waiting_approval", "waiting", "ask", "pending", "unknown", "inconclusive", "paused", "held", "starting", "escalated":
		return "warn"
	case "running", "authorized", "accepted", "waiting_result", "cancelling":
		return "busy"
	default:
		return "plain"
	}
}

// word makes "Waiting approval" of WAITING_APPROVAL.
func word(name any) string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(strings.ToLower(fmt.Sprint(name)), "_", " ")), ".")
}

// state is the badge of a state, an outcome or a status.
func state(name any) template.HTML {
	return template.HTML(`<span class="badge ` + tone(name) + `">` + template.HTMLEscapeString(word(name)) + `</span>`)
}
