package ops

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
)

// Filter picks dead letters. The zero Filter picks all.
type Filter struct {
	// Bolt names a bolt or a spout.
	Bolt string
	// Cause is text that the cause must contain.
	Cause string
	IDs   []string
	// Limit, unless zero, picks only the first so many.
	Limit int
}

// DeadLetter is a Letter as people are shown it.
type DeadLetter struct {
	ID    string    `json:"id"`
	Bolt  string    `json:"bolt"`
	Task  int       `json:"task"`
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
	Stack string    `json:"stack,omitempty"`
	// A letter is a tuple for an input, a timer, or with neither, a report of loss.
	Input string          `json:"input,omitempty"`
	Tuple json.RawMessage `json:"tuple,omitempty"`
	Timer string          `json:"timer,omitempty"`
}

// DeadLetters implements Console.
func (o *Operator) DeadLetters(ctx context.Context, filter Filter) ([]DeadLetter, error) {
	letters, err := o.picked(ctx, filter)
	shown := make([]DeadLetter, len(letters))
	for i, l := range letters {
		shown[i] = DeadLetter{
			ID: l.ID, Bolt: l.Task.Component, Task: l.Task.Index, Time: time.Unix(0, l.Time).UTC(),
			Cause: l.Cause, Stack: l.Stack, Input: l.Input, Timer: l.Alarm,
		}
		if l.Input == "" {
			continue
		}
		if tuple, err := l.Schema.JSON(nil, l.Data); err == nil {
			shown[i].Tuple = tuple
		} else { // That may be why it was parked.
			shown[i].Tuple, _ = json.Marshal(map[string][]byte{"base64": l.Data})
		}
	}
	return shown, err
}

func (o *Operator) picked(ctx context.Context, f Filter) ([]Letter, error) {
	if f.Bolt != "" {
		if _, err := o.component(f.Bolt); err != nil {
			return nil, err
		}
	}
	letters, err := o.Letters(ctx)
	ids := setOf(f.IDs, func(id string) string { return id })
	letters = slices.DeleteFunc(letters, func(l Letter) bool {
		return cmp.Or(f.Bolt, l.Task.Component) != l.Task.Component || !strings.Contains(l.Cause, f.Cause) || len(ids) > 0 && !ids[l.ID]
	})
	if f.Limit > 0 {
		letters = letters[:min(len(letters), f.Limit)]
	}
	return letters, err
}

func setOf[T any, K comparable](all []T, key func(T) K) map[K]bool {
	set := make(map[K]bool, len(all))
	for _, v := range all {
		set[key(v)] = true
	}
	return set
}

func (o *Operator) component(name string) (*plan.Component, error) {
	if c := o.Plan.Component(name); c != nil {
		return c, nil
	}
	var names []string
	for _, c := range o.Plan.Components {
		names = append(names, c.Name)
	}
	return nil, fmt.Errorf("%w bolt %q; this topology has: %s", ErrUnknown, name, strings.Join(names, ", "))
}

// Redriven counts the letters of a redrive.
type Redriven struct {
	Succeeded int `json:"succeeded"`
	// Parked ones failed again, or only report a loss.
	Parked int `json:"parked"`
}

// Redrive has the tasks run dead letters again, and waits until they have. It
// only sets a timer for each. The step that fires one deletes the letter in
// the same commit, so no repeat of this call can make a letter count twice.
func (s *Session) Redrive(ctx context.Context, filter Filter) (Redriven, error) {
	letters, err := s.picked(ctx, filter)
	if err != nil {
		return Redriven{}, err
	}
	tasks, err := s.editLetters(ctx, letters, func(h *head.Head, store *state.Store, key []byte, l Letter) {
		if !l.reportsLoss() {
			// These times are long past, and keep the order of parking.
			store.Space(head.Timers(head.RedriveAlarm)).SetTime(key, plan.AtOnce+int64(l.Number))
			h.Due = plan.AtOnce
		}
	})
	if err == nil {
		err = s.engine.Wake(ctx, s.Ports.Queues, tasks...)
	}
	if err == nil {
		err = s.until(ctx, func(all []Task) (bool, error) {
			redriving := slices.DeleteFunc(all, func(t Task) bool { return t.len(head.Timers(head.RedriveAlarm)) == 0 })
			return len(redriving) == 0, heldUp(redriving)
		})
	}
	if err != nil {
		return Redriven{}, err
	}
	left, err := s.Letters(ctx)
	parked := setOf(left, func(l Letter) string { return l.ID })
	all := len(letters)
	succeeded := len(slices.DeleteFunc(letters, func(l Letter) bool { return parked[l.ID] }))
	return Redriven{Succeeded: succeeded, Parked: all - succeeded}, err
}

// Drop deletes dead letters for good.
func (o *Operator) Drop(ctx context.Context, filter Filter) (int, error) {
	letters, err := o.picked(ctx, filter)
	if err != nil {
		return 0, err
	}
	_, err = o.editLetters(ctx, letters, func(h *head.Head, store *state.Store, key []byte, l Letter) {
		store.Space(state.Name{Table: head.Letters}).Delete(key)
		store.Space(head.Timers(head.RedriveAlarm)).Delete(key)
		if l.reportsLoss() {
			h.Counts.Lost = 0
		}
	})
	return len(letters), err
}

func (l Letter) reportsLoss() bool { return l.Input == "" && l.Alarm == "" }

// editLetters changes those letters that are still there, in one commit for
// each task. It returns the tasks.
func (o *Operator) editLetters(ctx context.Context, letters []Letter, change func(*head.Head, *state.Store, []byte, Letter)) (tasks []port.Task, _ error) {
	for len(letters) > 0 {
		task, n := letters[0].Task, 0
		for n < len(letters) && letters[n].Task == task {
			n++
		}
		err := o.engine.Edit(ctx, o.Ports, task, func(h *head.Head, store *state.Store) (changed bool, _ error) {
			if op := h.Control.Operation; op != nil && h.Control.Freezes(task.Component) {
				return false, unfinished(op)
			}
			for _, l := range letters[:n] {
				key, _ := hex.DecodeString(l.ID)
				if _, held := store.Space(state.Name{Table: head.Letters}).Get(key); held {
					change(h, store, key, l)
					changed = true
				}
			}
			return changed, nil
		})
		if err != nil {
			return nil, err
		}
		tasks, letters = append(tasks, task), letters[n:]
	}
	return tasks, nil
}
