package input

import (
	"time"

	"github.com/spf13/pflag"

	"tailroom/internal/figure"
)

// TimeVar defines a flag for a time on a trace's clock, which takes 20m7s, or 20:07 as Tailroom prints it.
func TimeVar(set *pflag.FlagSet, into *time.Duration, name, usage string) {
	set.Var((*timeValue)(into), name, usage)
}

type timeValue time.Duration

func (v *timeValue) Type() string { return "duration" }

func (v *timeValue) String() string {
	if *v == 0 {
		return "0" // which the help leaves out
	}
	return time.Duration(*v).String()
}

func (v *timeValue) Set(text string) error {
	d, err := figure.ParseTime(text)
	*v = timeValue(d)
	return err
}
