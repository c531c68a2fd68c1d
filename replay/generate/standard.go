package generate

import (
	"fmt"
	"strings"

	"tailroom/assets/recipes"
)

// StandardNames lists the built-in recipes, simplest first.
func StandardNames() []string {
	return []string{"one-request", "steady", "burst", "long-prompts", "long-outputs"}
}

// Standard returns a built-in recipe.
func Standard(name string) (*Recipe, error) {
	data, err := recipes.Files.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no recipe %q; the standard ones are %s", name, strings.Join(StandardNames(), ", "))
	}
	return Parse(data)
}
