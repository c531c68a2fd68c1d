// Package catalogue embeds the shapes of well-known models and the datasheet
// figures of common GPUs. Package deploy reads them.
package catalogue

import _ "embed" // for the two tables

// Models holds one JSON object a line, each beginning with its name, in the form of deploy.Model.
//
//go:embed models.jsonl
var Models string

// GPUs holds one JSON object a line, each beginning with its name, in the form of a user's GPU file.
//
//go:embed gpus.jsonl
var GPUs string
