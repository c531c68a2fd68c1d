// Package lessons embeds the built-in lessons, one YAML file each.
package lessons

import "embed"

// Files holds NN-NAME.yaml for each lesson; the number gives their order.
//
//go:embed *.yaml
var Files embed.FS
