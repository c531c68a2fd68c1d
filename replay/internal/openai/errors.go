package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tailroom/internal/lazy"
)

// errorText finds the message in any of the shapes that servers give their errors.
func errorText(page []byte) string {
	var text string
	if json.Unmarshal(page, &text) == nil {
		return text
	}
	var shape struct{ Error, Message, Detail json.RawMessage }
	if json.Unmarshal(page, &shape) == nil {
		for _, inner := range []json.RawMessage{shape.Error, shape.Message, shape.Detail} {
			if len(inner) > 0 && string(inner) != "null" {
				return errorText(inner)
			}
		}
	}
	return string(page)
}

// StreamError is a generation that failed after the server had answered 200.
type StreamError struct{ Message string }

func (e *StreamError) Error() string { return e.Message }

// eventError is an error that a server sent inside a stream.
type eventError struct {
	code int // the HTTP status that it gives itself, or 0
	text string
}

func newEventError(data []byte) error {
	code := cmp.Or(count(data, "error", "code"), count(data, "code"))
	if code < http.StatusBadRequest || code > 599 {
		code = 0
	}
	return &eventError{code: code, text: errorText(data)}
}

func (e *eventError) Error() string { return e.text }

// StatusError is a reply that is not what was asked for.
type StatusError struct {
	Status  int
	Message string

	said     string // the whole message, in lower case; it may hold the key
	inStream bool   // the status is the code of an error inside a 200
}

func (c *Client) statusError(status int, said string) *StatusError {
	return &StatusError{Status: status, Message: c.clean(said), said: strings.ToLower(said)}
}

func (e *StatusError) Error() string {
	kind := "HTTP"
	if e.inStream {
		kind = "error"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %d: %s", kind, e.Status, e.Message), ": ")
}

// Overloaded reports whether the server turned the request away for want of room.
func (e *StatusError) Overloaded() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable
}

// Unauthorized reports whether the key is missing or wrong.
func (e *StatusError) Unauthorized() bool {
	return e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden
}

// Misdirected reports whether the path or the model is not at this address.
func (e *StatusError) Misdirected() bool {
	return e.Status/100 == 3 || e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed
}

// TooLong reports whether the request does not fit the server's context.
func (e *StatusError) TooLong() bool {
	return e.Status == http.StatusRequestEntityTooLarge ||
		e.invalid() && e.mentions("context length", "context size", "context window", "model length",
			"max_model_len", "too long", "maximum allowed length")
}

// statedMaxLen matches the words of vLLM, SGLang and OpenAI.
var statedMaxLen = lazy.Regexp(`maximum context length (?:is|of) (\d{1,9}) tokens`)

// MaxLen is the longest context, if the error states it, or 0.
func (e *StatusError) MaxLen() int {
	// Beside these words, vLLM 0.10.2's completions give the context less the request's max_tokens.
	ambiguous := e.mentions("however, your request has")
	match := statedMaxLen().FindStringSubmatch(e.said)
	if match == nil || ambiguous {
		return 0
	}
	tokens, _ := strconv.Atoi(match[1]) // nine digits always parse
	return tokens
}

func (e *StatusError) invalid() bool {
	return e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
}

func (e *StatusError) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(e.said, word) })
}
