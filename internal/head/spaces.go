package head

import (
	"slices"

	"github.com/stormless/stormless/internal/format"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/pkg/tuple"
)

// The engine keeps its own records in the task's state, so that they commit
// with the step and spill as any state does.
const (
	// Letters holds dead letters, under random keys.
	Letters = "!letters"
	// Batches holds what a batch bolt knows of each open batch.
	Batches = "!batches"

	// RedriveAlarm has a timer for each dead letter that should run again.
	RedriveAlarm = "!redrive"
	// DeadlineAlarm has one for each open batch that can expire.
	DeadlineAlarm = "!deadline"
	// OnceAlarm has one for each identity that input from outside has used.
	OnceAlarm = "!once"
)

// Own reports whether a space is one of the above.
func Own(table string) bool {
	return slices.Contains([]string{Letters, Batches, Timers(RedriveAlarm).Table, Timers(DeadlineAlarm).Table, Timers(OnceAlarm).Table}, table)
}

// Timers names the space of an alarm's timers.
func Timers(alarm string) state.Name { return state.Name{Table: "@" + alarm} }

var letterFormat = format.Format{Name: "dead letter", Kind: 'L', Version: 1}

// Letter is a parked tuple or timer. One with neither an Input nor an Alarm
// reports a message that was lost or unreadable, and cannot run again.
type Letter struct {
	// Call is the idempotency key, which a redrive keeps.
	Call ID `cbor:"1,keyasint"`
	// Number orders a task's letters.
	Number uint64 `cbor:"2,keyasint"`
	Time   int64  `cbor:"3,keyasint"`
	Cause  string `cbor:"4,keyasint"`
	Stack  string `cbor:"5,keyasint,omitempty"`

	Input  string       `cbor:"6,keyasint,omitempty"`
	Schema tuple.Schema `cbor:"7,keyasint,omitempty"`
	Alarm  string       `cbor:"8,keyasint,omitempty"`
	At     int64        `cbor:"9,keyasint,omitempty"`
	// Data is the tuple, or the timer's key.
	Data []byte `cbor:"10,keyasint,omitempty"`
	// Keyed letters belong to the task that owns Key.
	Keyed bool   `cbor:"11,keyasint,omitempty"`
	Key   []byte `cbor:"12,keyasint,omitempty"`
}

// Encode returns the letter as a value of the Letters space.
func (l *Letter) Encode() []byte { return letterFormat.Marshal(l) }

// DecodeLetter reads a value of the Letters space.
func DecodeLetter(data []byte) (Letter, error) {
	var l Letter
	err := letterFormat.Unmarshal(data, &l)
	return l, err
}
