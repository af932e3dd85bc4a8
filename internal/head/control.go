package head

import (
	"context"
	"errors"
	"fmt"

	"github.com/stormless/stormless/internal/format"
	"github.com/stormless/stormless/internal/port"
)

var controlFormat = format.Format{Name: "control item", Kind: 'T', Version: 1}

// Control is what operators set for the whole topology. A task copies it on
// its first step, so whoever changes it must change every head too.
type Control struct {
	// Deployment is random. It keeps idempotency keys apart from another stack's.
	Deployment string `cbor:"1,keyasint"`
	// Tasks is each component's live task count.
	Tasks map[string]int `cbor:"2,keyasint"`
	// Paused stops spouts from taking input.
	Paused bool `cbor:"3,keyasint,omitempty"`
	// Frozen stops every step, while an operator moves or copies state.
	Frozen bool `cbor:"4,keyasint,omitempty"`
}

// UpdateControl reads the control item and stores it again if change says so.
func UpdateControl(ctx context.Context, table port.Table, change func(*Control) bool) (Control, error) {
	for {
		items, err := table.Get(ctx, ControlKey())
		if err != nil {
			return Control{}, fmt.Errorf("reading the control item: %w", err)
		}
		control := Control{Tasks: map[string]int{}}
		if items[0].Version > 0 {
			if err := controlFormat.Unmarshal(items[0].Data, &control); err != nil {
				return Control{}, err
			}
		}
		if !change(&control) {
			return control, nil
		}
		err = table.Put(ctx, port.Item{Key: ControlKey(), Version: items[0].Version + 1, Data: controlFormat.Marshal(control)})
		if !errors.Is(err, port.ErrConflict) {
			return control, err
		}
	}
}
