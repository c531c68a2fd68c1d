// Package recipes embeds the built-in traffic recipes, one YAML file each.
package recipes

import "embed"

// Files holds NAME.yaml for each name.
//
//go:embed *.yaml
var Files embed.FS
