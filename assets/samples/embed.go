// Package samples embeds the built-in traffic samples, one YAML file each.
package samples

import "embed"

// Files holds NAME.yaml for each name.
//
//go:embed *.yaml
var Files embed.FS
