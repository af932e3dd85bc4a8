package ops

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
)

// Letter is a dead letter, and where it is kept.
type Letter struct {
	head.Letter
	ID   string
	Task port.Task
}

// Letters returns every dead letter, by task and then in the order parked.
func (o *Operator) Letters(ctx context.Context) ([]Letter, error) {
	control, tasks, err := o.Tasks(ctx)
	if err != nil {
		return nil, err
	}
	var all []Letter
	for _, t := range tasks {
		if t.Parked() == 0 {
			continue
		}
		err := o.view(ctx, t.Task, func(_ *head.Head, store *state.Store) error {
			letters, err := lettersOf(t.Task, store)
			all = append(all, letters...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if control.Operation != nil { // A rescale copies a letter before it deletes it.
		seen := map[string]bool{}
		all = slices.DeleteFunc(all, func(l Letter) (repeat bool) {
			repeat, seen[l.ID] = seen[l.ID], true
			return repeat
		})
	}
	return all, nil
}

func lettersOf(task port.Task, store *state.Store) ([]Letter, error) {
	space := store.Find(state.Name{Table: head.Letters})
	if space == nil {
		return nil, nil
	}
	var letters []Letter
	for key, value := range space.All() {
		letter, err := head.DecodeLetter(value)
		if err != nil {
			return nil, err
		}
		letters = append(letters, Letter{Letter: letter, ID: hex.EncodeToString(key), Task: task})
	}
	slices.SortFunc(letters, func(a, b Letter) int { return cmp.Compare(a.Number, b.Number) })
	return letters, nil
}
