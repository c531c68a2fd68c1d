// Package icon embeds the program's icon. tailroom.png is tailroom.svg drawn at 256 × 256.
package icon

import _ "embed" // for go:embed

// PNG is the icon.
//
//go:embed tailroom.png
var PNG []byte
