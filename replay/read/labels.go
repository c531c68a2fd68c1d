package read

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// labels turns cells into strings, allocating once for each different one.
type labels struct {
	known  map[string]string
	recent [16]string // by a cheap hash; most logs have a handful
}

func (l *labels) of(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	recent := &l.recent[(len(text)+int(text[len(text)-1]))%len(l.recent)]
	if *recent == string(text) {
		return *recent
	}
	label, ok := l.known[string(text)]
	if !ok {
		if label = tidy(asUTF8(text)); len(l.known) < 1<<17 && len(text) < 1<<10 {
			l.known[string(text)] = label
		}
	}
	*recent = label
	return label
}

// asUTF8 takes text that is not UTF-8 for Windows-1252, which is what Excel saves in the West.
func asUTF8(text []byte) string {
	if !utf8.Valid(text) {
		if decoded, err := charmap.Windows1252.NewDecoder().Bytes(text); err == nil {
			return string(decoded)
		}
	}
	return string(text)
}

// tidy removes differences between labels that cannot be seen.
func tidy(label string) string {
	return norm.NFC.String(strings.ReplaceAll(strings.Trim(label, "\x00"), "\u00a0", " "))
}

// lookalikes returns two labels that differ only in case, width or a full stop at the end.
func lookalikes(labels []string) (a, b string, found bool) {
	seen := map[string]string{}
	for _, label := range labels {
		key := strings.ToLower(strings.TrimSuffix(norm.NFKC.String(label), "."))
		if other, ok := seen[key]; ok {
			return other, label, true
		}
		seen[key] = label
	}
	return "", "", false
}
