package generate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Distribution is the shape of a Length.
type Distribution string

// The distributions.
const (
	Fixed       Distribution = "fixed"
	Uniform     Distribution = "uniform"
	Normal      Distribution = "normal"
	LogNormal   Distribution = "lognormal"
	Exponential Distribution = "exponential"
)

// Length is a distribution of whole numbers, at least 1. In YAML a bare number
// is a fixed length. Without Dist, Mean alone is fixed, Min and Max alone are
// uniform, and Mean with SD is log-normal.
type Length struct {
	Dist Distribution `yaml:"dist,omitempty"`
	Mean float64      `yaml:"mean,omitempty"` // before Min and Max clip the draws
	SD   float64      `yaml:"sd,omitempty"`
	Min  int          `yaml:"min,omitempty"`
	Max  int          `yaml:"max,omitempty"`
}

// lengthFields is Length without its YAML methods.
type lengthFields Length

// UnmarshalYAML reads a number or a mapping.
func (l *Length) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		*l = Length{}
		return node.Decode(&l.Mean)
	}
	known := keysOf(reflect.TypeFor[Length]())
	for i := 0; i < len(node.Content); i += 2 {
		if key := node.Content[i]; !slices.Contains(known, key.Value) {
			return fmt.Errorf("line %d: %w", key.Line, unknownKey(key.Value, known))
		}
	}
	return node.Decode((*lengthFields)(l))
}

// MarshalYAML writes a fixed length as a number.
func (l Length) MarshalYAML() (any, error) {
	if l == (Length{Mean: l.Mean}) {
		return l.Mean, nil
	}
	return lengthFields(l), nil
}

// Shape returns Dist, or what the other fields imply when it is empty.
func (l Length) Shape() Distribution {
	switch {
	case l.Dist != "":
		return l.Dist
	case l.SD != 0:
		return LogNormal
	case l.Mean == 0:
		return Uniform
	}
	return Fixed
}

func (l Length) check() error {
	switch {
	case l == Length{}:
		return errors.New("give a number from 1 up, {min: …, max: …} or {mean: …, sd: …}")
	case !within(l.Mean, 0, maxTokens) || !within(l.SD, 0, maxTokens) || l.Min < 0 || l.Max < 0 || max(l.Min, l.Max) > maxTokens:
		return errors.New("its numbers must be between 1 and 16 million")
	case l.Max > 0 && l.Min > l.Max:
		return fmt.Errorf("min %d is above max %d", l.Min, l.Max)
	}
	switch shape := l.Shape(); shape {
	case Uniform:
		if l.Max == 0 || l.Mean != 0 || l.SD != 0 {
			return errors.New("a uniform distribution takes min and max only")
		}
	case Normal, LogNormal:
		if l.Mean < 1 || l.SD == 0 {
			return fmt.Errorf("a %s distribution needs a mean of at least 1 and an sd", shape)
		}
	case Fixed, Exponential:
		if l.Mean < 1 || l.SD != 0 {
			return fmt.Errorf("%s lengths take a mean of at least 1 and no sd", shape)
		}
	default:
		return fmt.Errorf("unknown dist %q; use fixed, uniform, normal, lognormal or exponential", shape)
	}
	return nil
}

func (l Length) typical() float64 {
	if l.Shape() == Uniform {
		return float64(max(l.Min, 1)+l.Max) / 2
	}
	return l.clip(l.Mean)
}

func (l Length) clip(v float64) float64 {
	return min(max(v, float64(l.Min), 1), float64(cmp.Or(l.Max, maxTokens)))
}

func (l Length) draw(rng *rand.Rand) int {
	v := l.Mean
	switch l.Shape() {
	case Uniform:
		low := max(l.Min, 1)
		return low + rng.IntN(l.Max-low+1)
	case Normal:
		v += l.SD * rng.NormFloat64()
	case LogNormal:
		variance := math.Log1p(l.SD * l.SD / (l.Mean * l.Mean))
		v *= math.Exp(math.Sqrt(variance)*rng.NormFloat64() - variance/2)
	case Exponential:
		v *= rng.ExpFloat64()
	}
	return int(math.Round(l.clip(v)))
}
