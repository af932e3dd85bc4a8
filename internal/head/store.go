package head

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stormless/stormless/internal/format"
	"github.com/stormless/stormless/internal/port"
)

var (
	itemFormat    = format.Format{Name: "head item", Kind: 'I', Version: 1}
	headFormat    = format.Format{Name: "head", Kind: 'H', Version: 1}
	effectsFormat = format.Format{Name: "effects", Kind: 'F', Version: 1}
)

// spillLimit is where one blob costs less than the item's extra write units.
const spillLimit = 8 << 10

// stored is a head's item. Effects stand apart, as they are seldom read.
type stored struct {
	Head    part `cbor:"1,keyasint"`
	Effects part `cbor:"2,keyasint,omitempty"`
}

// part is bytes that are in the item, or spilled to a blob.
type part struct {
	Data []byte `cbor:"1,keyasint,omitempty"`
	Blob string `cbor:"2,keyasint,omitempty"`
}

func spill(data []byte, w Writer, kind string, blobs *[]port.Blob) part {
	if len(data) <= spillLimit {
		return part{Data: data}
	}
	*blobs = append(*blobs, port.Blob{Name: w.Name(kind), Data: data})
	return part{Blob: w.Name(kind)}
}

func (p part) read(ctx context.Context, blobs port.Blobs) ([]byte, error) {
	if p.Blob == "" {
		return p.Data, nil
	}
	data, err := blobs.Get(ctx, p.Blob)
	if err != nil {
		return nil, err
	}
	return data[0], nil
}

// Load reads a task's head, or returns known if that is still the latest. An
// error that wraps port.ErrMissing may mean that a later step came between.
func Load(ctx context.Context, ports port.Ports, task port.Task, known *Head) (*Head, error) {
	items, err := ports.Table.Get(ctx, Key(task))
	if err != nil {
		return nil, err
	}
	if known != nil && known.Step == items[0].Version {
		return known, nil
	}
	return decode(ctx, ports.Blobs, items[0])
}

// LoadAll reads the heads of many tasks.
func LoadAll(ctx context.Context, ports port.Ports, tasks []port.Task) ([]*Head, error) {
	keys := make([]port.Key, len(tasks))
	for i, task := range tasks {
		keys[i] = Key(task)
	}
	items, err := ports.Table.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	heads := make([]*Head, len(tasks))
	for i, item := range items {
		heads[i], err = decode(ctx, ports.Blobs, item)
		for tries := 0; errors.Is(err, port.ErrMissing) && tries < Rereads; tries++ {
			heads[i], err = Load(ctx, ports, tasks[i], nil)
		}
		if err != nil {
			return nil, fmt.Errorf("task %s: %w", tasks[i], err)
		}
	}
	return heads, nil
}

// Rereads is how often a reader goes back to the head when later steps delete
// the blobs that it names.
const Rereads = 20

func decode(ctx context.Context, blobs port.Blobs, item port.Item) (*Head, error) {
	h := newHead()
	if h.Step = item.Version; h.Step == 0 {
		return h, nil
	}
	if err := itemFormat.Unmarshal(item.Data, &h.stored); err != nil {
		return nil, err
	}
	data, err := h.stored.Head.read(ctx, blobs)
	if err != nil {
		return nil, err
	}
	return h, headFormat.Unmarshal(data, h)
}

// Effects reads the effects of the last step.
func (h *Head) Effects(ctx context.Context, blobs port.Blobs) (*Effects, error) {
	effects := new(Effects)
	data, err := h.stored.Effects.read(ctx, blobs)
	if err != nil || data == nil {
		return effects, err
	}
	return effects, effectsFormat.Unmarshal(data, effects)
}

// Blobs names every blob that the head refers to.
func (h *Head) Blobs() []string {
	names := []string{h.stored.Head.Blob, h.stored.Effects.Blob}
	for _, segment := range h.State.Segments {
		names = append(names, segment.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Save writes the blobs and then the head, as step w.Step, on condition that
// the step before is still the last. Nil effects keep the stored ones. After
// an error the head must be dropped.
func (h *Head) Save(ctx context.Context, ports port.Ports, w Writer, effects *Effects, blobs []port.Blob) error {
	h.Step = w.Step
	h.stored.Head = spill(headFormat.Marshal(h), w, "head", &blobs)
	if effects != nil {
		h.stored.Effects = spill(effectsFormat.Marshal(effects), w, "effects", &blobs)
	}
	if len(blobs) > 0 {
		if err := ports.Blobs.Put(ctx, blobs...); err != nil {
			return err
		}
	}
	return ports.Table.Put(ctx, port.Item{Key: Key(w.Task), Version: w.Step, Data: itemFormat.Marshal(h.stored)})
}
