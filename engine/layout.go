package engine

// Layout is what the scheduler must know of the KV pool and of how a model uses it.
type Layout struct {
	Blocks int `json:"blocks"` // the whole pool, the null block included

	// Window is the model's sliding window in tokens, or 0. A block then stands
	// for the full-attention layers only, and a sequence holds WindowShare more
	// blocks for each of its blocks up to the window's length.
	Window      int     `json:"window,omitempty"`
	WindowShare float64 `json:"window_share,omitempty"`

	// StateBlocks is what a sequence holds whatever its length, such as the
	// state of linear-attention layers.
	StateBlocks int `json:"state_blocks,omitempty"`
}
