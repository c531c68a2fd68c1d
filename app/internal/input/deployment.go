package input

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/engine"
	"tailroom/internal/lazy"
	"tailroom/replay/fromlog"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// ProfilePrefix starts a --profile value that names a stored profile.
const ProfilePrefix = "profile:"

// Notes says what --from-log assumed or left out. They have been shown on standard error.
func (f *Flags) Notes() []string { return f.notes }

// Origin is what --from-log named, once Scenario has read it, or nil. Its text is never to be stored.
func (f *Flags) Origin() *fromlog.Import { return f.log }

// OnlyFromLog lists the knobs that are off by default, and that are on in s only because --from-log
// sets them and a --scenario file of engine settings is silent about them.
func (f *Flags) OnlyFromLog(s scenario.Scenario) (knobs []*scenario.Knob) {
	own, err := f.over(scenario.Scenario{})
	if err != nil || f.log == nil || f.file == "" || own.Config == (engine.Config{}) {
		return nil
	}
	for _, k := range scenario.Knobs() {
		canBeOff := k.Real.VLLM != "" && k.Set(&scenario.Scenario{}, "0") == nil && k.Kind != scenario.KindBool
		if canBeOff && k.Get(&own) == "" && k.Get(&s) != "" {
			knobs = append(knobs, k)
		}
	}
	return knobs
}

// withLog gives s the deployment that --from-log describes, except where the command line has its own say.
func (f *Flags) withLog(s scenario.Scenario) (scenario.Scenario, error) {
	own, err := f.over(scenario.Scenario{})
	if err != nil {
		return s, err
	}
	if err := f.loadLog(); err != nil {
		return s, err
	}
	f.log = f.log.ServerOf(own.Model)
	log := f.log
	if f.turnsDraftsOff() {
		log = log.WithoutSpeculation()
	}
	logged, notes, err := log.Fill(own)
	if err != nil {
		return s, err
	}
	// Fill cannot tell a knob that the command line turns off from one that it does not name.
	if logged, err = f.over(logged); err != nil {
		return s, err
	}
	if !f.noted {
		f.notes, f.noted = notes, true
		for _, note := range notes {
			fmt.Fprintln(f.cmd.ErrOrStderr(), "note:", text.Line(note))
		}
	}
	for _, k := range scenario.Knobs() {
		// A log speaks for every knob that vLLM has: silence there means vLLM's default. Metrics do not.
		if k.Get(&logged) != "" || k.Real.VLLM != "" && log.Kind != fromlog.Metrics {
			if err := k.Copy(&s, &logged); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// serverCommand tells a command from the name of a file.
var serverCommand = lazy.Regexp(`(vllm|sglang) serve |(trtllm-serve|_server) | --\w`)

// loadLog reads --from-log once, since it may be standard input.
func (f *Flags) loadLog() (err error) {
	if f.log != nil {
		return nil
	}
	if f.log, err = f.readLog(); err != nil {
		return &scenario.Error{Message: "--from-log: " + err.Error()}
	}
	return nil
}

func (f *Flags) readLog() (*fromlog.Import, error) {
	if _, err := os.Stat(f.logFile); err != nil && serverCommand().MatchString(f.logFile) {
		return fromlog.Read("the command", ".", strings.NewReader(f.logFile))
	}
	in, err := read.Text(f.logFile, f.cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	name := f.logFile
	if name == read.Stdin {
		name = "standard input"
	}
	log, err := fromlog.Read(name, filepath.Dir(f.logFile), in)
	return log, errors.Join(err, in.Close())
}

// set sets one knob from its flag, where --profile may name a stored profile.
func (f *Flags) set(s *scenario.Scenario, given setting) error {
	name, stored := strings.CutPrefix(given.text, ProfilePrefix)
	if given.knob.Name != "profile" || !stored {
		return given.knob.Set(s, given.text)
	}
	path, _ := f.cmd.Flags().GetString("db") // without the flag, the default database
	db, err := store.OpenExisting(f.cmd.Context(), path)
	if err != nil {
		return err
	}
	data, err := db.Get(f.cmd.Context(), store.Profile, name)
	s.Profile = scenario.Source{Name: given.text, Data: string(data)}
	return errors.Join(err, db.Close())
}

// NewProfileName suggests a name, after a scenario's model and GPU, that no stored profile has.
func NewProfileName(ctx context.Context, db *store.Store, s scenario.Scenario) (string, error) {
	setup, err := scenario.Resolve(s)
	if err != nil {
		return "", err
	}
	taken, err := db.Documents(ctx, store.Profile)
	short := func(name string) string {
		name = strings.TrimSuffix(strings.TrimSuffix(filepath.Base(name), ".json"), ".yaml")
		return text.Shorten(text.Line(name), 40)
	}
	base := short(setup.Used.Model.Name) + "-" + short(setup.Used.GPU.Name)
	name := base
	for n := 2; slices.ContainsFunc(taken, func(d store.Document) bool { return d.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name, err
}
