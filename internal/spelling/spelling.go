// Package spelling finds the name that a user meant, for errors that ask "did you mean".
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxTyped bounds the work that a very long word can cause.
const maxTyped = 100

// Edits counts the characters to add, remove or replace to turn what was typed into a name.
func Edits(typed, name string) int {
	return levenshtein.ComputeDistance(typed[:min(len(typed), maxTyped)], name)
}

// Nearest returns the first of the names that take the fewest edits, however many, or "" if there are none.
func Nearest(typed string, names []string) string {
	best, _ := closest(typed, names, Edits)
	return best
}

// Likely is like Nearest, but also knows a name by a part of it, and returns "" if even the nearest is far off.
func Likely(typed string, names []string) string {
	best, edits := closest(typed, names, editsOrPart)
	if edits > len(typed)/3+1 {
		return ""
	}
	return best
}

// editsOrPart counts a part of a name, such as "batched" of "max-num-batched-tokens", as a small slip.
func editsOrPart(typed, name string) int {
	const minPart, partEdits = 4, 2
	edits := Edits(typed, name)
	if len(typed) >= minPart && strings.Contains(name, typed) {
		return min(edits, partEdits)
	}
	return edits
}

func closest(typed string, names []string, distance func(typed, name string) int) (best string, least int) {
	for i, name := range names {
		if d := distance(typed, name); i == 0 || d < least {
			best, least = name, d
		}
	}
	return best, least
}
