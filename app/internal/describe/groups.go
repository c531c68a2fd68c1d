package describe

import (
	"fmt"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/internal/figure"
)

// Groups says, in sentences, how the layers share the pool and what its blocks hold.
// It has none for a model whose layers all keep every token in blocks of the usual size.
func Groups(m deploy.Memory) (sentences []string) {
	groups, total := m.Layout.Groups.List(), 0
	var kinds []string
	for _, g := range groups {
		total += g.Count
		verb := "keep"
		if g.Count == 1 {
			verb = "keeps"
		}
		kinds = append(kinds, fmt.Sprintf("%d %s %s", g.Count, verb, kept(g)))
	}
	switch {
	case total > 1:
		sentences = append(sentences,
			fmt.Sprintf("The layers form %d KV groups that share the pool: %s.", total, figure.And(kinds)))
	case total == 1 && groups[0].Window > 0:
		sentences = append(sentences, "Every layer keeps only "+kept(groups[0])+".")
	}
	if n := m.Layout.StateBlocks; n > 0 {
		state := "A request's recurrent state takes %s, whatever its length."
		if m.Layout.DraftsPerStream > 0 {
			state = "Each draft needs a recurrent state of its own, so a request holds at least %s of state."
		}
		sentences = append(sentences, fmt.Sprintf(state, figure.Plural(n, "block")))
	}
	if size := m.EnlargedBlockSize; size > 0 {
		why := "to match the bytes of the window layers' blocks"
		switch {
		case m.StateBytes > 0:
			why = "so that one block can hold a recurrent state"
		case m.BlockSize == 1:
			why = "since windows that slide by single tokens would make a replay slow and change little"
		}
		sentences = append(sentences, fmt.Sprintf("Blocks of full attention are enlarged from %d to %s tokens, %s.",
			m.BlockSize, figure.Count(size), why))
	}
	return sentences
}

func kept(g engine.KVGroup) string {
	switch {
	case g.Recurrent:
		return "a recurrent state"
	case g.Window > 0:
		return "the last " + figure.Plural(g.Window, "token")
	}
	return "every token"
}
