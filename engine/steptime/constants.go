package steptime

// constants hold for every GPU and model. Times are in nanoseconds, and a
// share is of the datasheet's figure. docs/accuracy.md says what they were
// fitted to, and `make fit` fits them again.
type constants struct {
	frontEnd float64 // from a request's arrival to the scheduler, and from its token back

	hostStep, hostSeq, hostToken float64 // scheduling, preparing inputs and handling outputs
	launchLayer                  float64 // launching one layer outside a full CUDA graph, as steps with prefill do

	kernelStep   float64 // the GPU's fixed work in a step: embedding, sampling, copies
	kernelLayer  float64 // starting and draining one layer's kernels
	kernelNarrow float64 // more when the layer's weights are quantised
	kernelExpert float64 // more when it routes to experts

	weightShare float64 // of bandwidth, reading weights
	unpackShare float64 // of that, when 4-bit weights must be unpacked
	kvShare     float64 // of bandwidth, reading KV

	// A GPU sustains 1 / (matrixBase + matrixPower × TFLOPS per watt) of its peak:
	// the denser the arithmetic for its power limit, the more its clock drops.
	matrixBase, matrixPower float64
	narrowShare             float64 // of that, with quantised weights
	attentionShare          float64 // of that, in attention
	knee                    float64 // see overlap
	padding                 float64 // see rows

	hiddenPasses float64 // how often a layer's norms and residuals move each hidden value
	logitBytes   float64 // traffic of the sampler for each logit
	queryRows    float64 // the tile of queries that a lone query pays for in a prefill kernel
	idleKeys     float64 // the keys' worth of time that it then waits for longer sequences

	// Expert kernels do worse than dense ones, and the worse the thinner each GPU's
	// slice of an expert: at these widths they reach half their best.
	expertReadWidth, expertMatrixWidth float64
	expertMatrixShare                  float64 // their best, as a share of the dense figure
	expertSkew                         float64 // see touched

	nvlinkShare, nvlinkLatency float64 // of an all-reduce; the latency is for each doubling of the GPUs
	pcieShare, pcieLatency     float64
}

func general() constants {
	return constants{
		frontEnd:          1720e3,
		hostStep:          463e3,
		hostSeq:           39.3e3,
		hostToken:         165,
		launchLayer:       216e3,
		kernelStep:        127e3,
		kernelLayer:       37.1e3,
		kernelNarrow:      50.6e3,
		kernelExpert:      28e3,
		weightShare:       0.877,
		unpackShare:       0.817,
		kvShare:           0.9,
		matrixBase:        0.867,
		matrixPower:       0.361,
		narrowShare:       0.734,
		attentionShare:    0.868,
		knee:              0.299,
		padding:           0.108,
		idleKeys:          133,
		hiddenPasses:      8.22,
		logitBytes:        36.9,
		queryRows:         130,
		expertReadWidth:   130,
		expertMatrixWidth: 263,
		expertMatrixShare: 0.535,
		expertSkew:        0.553,
		nvlinkShare:       0.692,
		nvlinkLatency:     3.2e3,
		pcieShare:         0.243,
		pcieLatency:       18.8e3,
	}
}
