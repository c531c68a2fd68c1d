package text

import "strings"

// Sentence makes a message fit to show on its own: one line, with a capital and a full stop.
// A first word that may be a file's or a knob's name is left as it is.
func Sentence(message string) string {
	message = Line(message)
	first, _, _ := strings.Cut(message, " ")
	if first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz,") == "" {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
