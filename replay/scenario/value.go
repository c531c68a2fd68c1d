package scenario

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
)

// plain is a field whose zero value is unset.
type plain[T comparable] struct {
	field  func(*Scenario) *T
	parse  func(k *Knob, text string) (T, error)
	format func(T) string
}

func (p plain[T]) get(s *Scenario) string {
	var zero T
	if v := *p.field(s); v != zero {
		return p.format(v)
	}
	return ""
}

func (p plain[T]) set(k *Knob, s *Scenario, text string) (err error) {
	var v T
	if text != "" {
		if v, err = p.parse(k, text); err != nil {
			return err
		}
	}
	*p.field(s) = v
	return nil
}

func (k Knob) with(kind Kind, v value) *Knob {
	k.Kind, k.value = kind, v
	return &k
}

func (k Knob) integer(field func(*Scenario) *int) *Knob {
	return k.with(KindInt, plain[int]{field, parseInt, strconv.Itoa})
}

func (k Knob) optionalInteger(field func(*Scenario) *engine.OptionalInt) *Knob {
	parse := func(k *Knob, text string) (engine.OptionalInt, error) {
		n, err := parseInt(k, text)
		return engine.OptionalInt{Value: n, Set: true}, err
	}
	format := func(o engine.OptionalInt) string { return strconv.Itoa(o.Value) }
	return k.with(KindInt, plain[engine.OptionalInt]{field, parse, format})
}

func (k Knob) groups(field func(*Scenario) *engine.KVGroups) *Knob {
	return k.with(KindText, plain[engine.KVGroups]{field, parseGroups, formatGroups})
}

func (k Knob) float(field func(*Scenario) *float64) *Knob {
	return k.with(KindFloat, plain[float64]{field, parseFloat, formatFloat})
}

func (k Knob) duration(field func(*Scenario) *time.Duration) *Knob {
	k.Max = longest.Seconds()
	return k.with(KindDuration, plain[time.Duration]{field, func(_ *Knob, text string) (time.Duration, error) {
		return parseDuration(text)
	}, formatDuration})
}

func (k Knob) optionalDuration(field func(*Scenario) *OptionalDuration) *Knob {
	k.Max = longest.Seconds()
	return k.with(KindDuration, plain[OptionalDuration]{field, func(_ *Knob, text string) (OptionalDuration, error) {
		d, err := parseDuration(text)
		return OptionalDuration{Value: d, Set: true}, err
	}, func(o OptionalDuration) string { return formatDuration(o.Value) }})
}

func (k Knob) boolean(field func(*Scenario) *engine.Switch) *Knob {
	return k.with(KindBool, plain[engine.Switch]{field, parseSwitch, func(s engine.Switch) string {
		return strconv.FormatBool(s == engine.On)
	}})
}

func (k Knob) text(field func(*Scenario) *string, check func(string) error) *Knob {
	return k.with(KindText, plain[string]{field, func(_ *Knob, text string) (string, error) {
		return text, check(text)
	}, func(s string) string { return s }})
}

func choice[T ~string](k Knob, field func(*Scenario) *T, values ...T) *Knob {
	if k.Choices == nil {
		k.Choices = func() []string {
			names := make([]string, len(values))
			for i, v := range values {
				names[i] = string(v)
			}
			return names
		}
	}
	return k.with(KindChoice, plain[T]{field, func(k *Knob, text string) (T, error) {
		names := k.Choices()
		i := slices.IndexFunc(names, func(name string) bool { return keyOf(name) == keyOf(strings.ToLower(text)) })
		if i < 0 {
			return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
		}
		return T(names[i]), nil
	}, func(v T) string { return string(v) }})
}

func parseInt(k *Knob, text string) (int, error) {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || v != math.Trunc(v) {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return int(v), k.checkRange(v, text)
}

func parseFloat(k *Knob, text string) (float64, error) {
	number, percent := text, false
	if k.Max <= 1 {
		number, percent = strings.CutSuffix(text, "%")
	}
	v, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil && k.Unit == "GiB" {
		return 0, fmt.Errorf("%q is not a number; give it in GiB, without the unit", text)
	}
	if err != nil || math.IsNaN(v) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	if percent {
		v /= 100
	}
	return v, k.checkRange(v, text)
}

func (k *Knob) checkRange(v float64, text string) error {
	if v < k.Min || v > k.Max {
		return fmt.Errorf("%s is outside the range %s to %s", text, formatFloat(k.Min), formatFloat(k.Max))
	}
	return nil
}

func formatFloat(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// longest bounds every duration, which keeps sums of them far from overflow.
const longest = 10 * 365 * 24 * time.Hour

func parseDuration(text string) (time.Duration, error) {
	d, err := figure.ParseTime(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration; write it with a unit, as in 500ms or 2s", text)
	case d < 0:
		return 0, fmt.Errorf("%s is negative", text)
	case d > longest:
		return 0, fmt.Errorf("%s is longer than ten years", text)
	}
	return d, nil
}

// formatDuration keeps to ASCII.
func formatDuration(d time.Duration) string { return strings.Replace(figure.Duration(d), "µ", "u", 1) }

func parseSwitch(_ *Knob, text string) (engine.Switch, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes", "1":
		return engine.On, nil
	case "false", "off", "no", "0":
		return engine.Off, nil
	}
	return engine.Unset, errors.New(strconv.Quote(text) + " is neither true nor false")
}
