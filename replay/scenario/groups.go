package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tailroom/engine"
)

// stateGroup stands for a group of recurrent layers in kv_groups.
const stateGroup = "state"

// parseGroups reads a list such as "128,0", which may be in brackets.
func parseGroups(_ *Knob, text string) (groups engine.KVGroups, err error) {
	const maxGroups = 256
	words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("[], \t", c) })
	if len(words) > maxGroups {
		return groups, fmt.Errorf("%d groups are too many; the limit is %d", len(words), maxGroups)
	}
	for _, word := range words {
		group := engine.KVGroup{Count: 1, Recurrent: word == stateGroup}
		if !group.Recurrent {
			if group.Window, err = parseInt(&Knob{Max: mostCount}, word); err != nil {
				return groups, fmt.Errorf("%w; list each group's window, with 0 for full attention, as in 128,0", err)
			}
		}
		if err := groups.Add(group); err != nil {
			return groups, err
		}
	}
	if !slices.ContainsFunc(groups.List(), func(g engine.KVGroup) bool { return !g.Recurrent }) {
		return groups, errors.New("list at least one group of attention layers, as in 128,0")
	}
	return groups, nil
}

func formatGroups(groups engine.KVGroups) string {
	var words []string
	for _, g := range groups.List() {
		word := strconv.Itoa(g.Window)
		if g.Recurrent {
			word = stateGroup
		}
		words = append(words, slices.Repeat([]string{word}, max(0, g.Count))...)
	}
	return strings.Join(words, ",")
}
