package steptime

import (
	"math"

	"tailroom/engine/deploy"
)

// Constant is one of the general constants, with what is believed of it before any data.
type Constant struct {
	Name   string
	Prior  float64 // a round figure from datasheets and kernels' designs
	Spread float64 // of its logarithm
	field  *float64
}

// Value is the constant at x, its logarithm's distance from the prior, to three figures.
func (c Constant) Value(x float64) float64 {
	v := c.Prior * math.Exp(x)
	unit := math.Pow10(int(math.Floor(math.Log10(v))) - 2)
	return math.Round(v/unit) * unit
}

func (k *constants) list() []Constant {
	return []Constant{
		{"frontEnd", 2e6, 0.5, &k.frontEnd},
		{"hostStep", 500e3, 0.5, &k.hostStep},
		{"hostSeq", 15e3, 0.5, &k.hostSeq},
		{"hostToken", 200, 0.5, &k.hostToken},
		{"launchLayer", 250e3, 0.3, &k.launchLayer},
		{"kernelStep", 200e3, 0.5, &k.kernelStep},
		{"kernelLayer", 25e3, 0.5, &k.kernelLayer},
		{"kernelNarrow", 15e3, 0.7, &k.kernelNarrow},
		{"kernelExpert", 25e3, 0.7, &k.kernelExpert},
		{"weightShare", 0.9, 0.04, &k.weightShare},
		{"unpackShare", 0.8, 0.2, &k.unpackShare},
		{"kvShare", 0.9, 0.05, &k.kvShare},
		{"matrixBase", 1, 0.08, &k.matrixBase},
		{"matrixPower", 0.27, 0.4, &k.matrixPower},
		{"narrowShare", 0.9, 0.15, &k.narrowShare},
		{"attentionShare", 0.8, 0.15, &k.attentionShare},
		{"knee", 0.3, 0.5, &k.knee},
		{"padding", 0.1, 0.3, &k.padding},
		{"idleKeys", 128, 0.3, &k.idleKeys},
		{"hiddenPasses", 10, 0.3, &k.hiddenPasses},
		{"logitBytes", 30, 0.5, &k.logitBytes},
		{"queryRows", 128, 0.3, &k.queryRows},
		{"expertReadWidth", 64, 1, &k.expertReadWidth},
		{"expertMatrixWidth", 256, 0.7, &k.expertMatrixWidth},
		{"expertMatrixShare", 0.7, 0.2, &k.expertMatrixShare},
		{"expertSkew", 1, 0.5, &k.expertSkew},
		{"nvlinkShare", 0.68, 0.05, &k.nvlinkShare}, // the prior is read off the all-reduce tables
		{"nvlinkLatency", 5e3, 0.5, &k.nvlinkLatency},
		{"pcieShare", 0.32, 0.3, &k.pcieShare},
		{"pcieLatency", 12e3, 0.5, &k.pcieLatency},
	}
}

// Constants lists the general constants, for fitting them. The list changes with the model.
func Constants() []Constant { return new(constants).list() }

// NewAt is New with constant i at Constants()[i].Value(x[i]). x has one entry for each.
func NewAt(d deploy.Deployment, o Options, x []float64) (*Model, error) {
	var k constants
	for i, c := range k.list() {
		*c.field = c.Value(x[i])
	}
	return newModel(d, o, k)
}
