package head

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/pkg/ack"
)

// Items and blobs are named from their component down, so that a role can be
// granted a prefix. Each function takes "" for the prefix of all components.

// ControlKey is the key of the control item.
func ControlKey() port.Key { return port.Key{Partition: "control", Sort: "-"} }

// LayoutKey is the key of the item that says what the program in effect stores.
func LayoutKey() port.Key { return port.Key{Partition: "layout", Sort: "-"} }

// Heads starts the partition keys of a component's heads.
func Heads(component string) string { return prefix("head", component) }

// Trees starts the partition keys of a spout's trees.
func Trees(spout string) string { return prefix("tree", spout) }

// Owned starts the names of the blobs that a component's heads refer to.
func Owned(component string) string { return prefix("state", component) }

// Inbound starts the names of the envelopes on their way to a component.
func Inbound(component string) string { return prefix("wire", component) }

func prefix(kind, component string) string {
	if component == "" {
		return kind + "/"
	}
	return kind + "/" + component + "/"
}

// Key is the key of a task's head.
func Key(task port.Task) port.Key {
	return port.Key{Partition: Heads(task.Component) + strconv.Itoa(task.Index), Sort: "-"}
}

// TreeKey is the key of a tree's sum.
func TreeKey(tree ack.Tree) port.Key {
	return port.Key{Partition: Trees(tree.Spout) + strconv.Itoa(tree.Task), Sort: strconv.FormatUint(tree.Number, 10)}
}

// Writer is one attempt at a step. Attempts never share a blob's name, so a
// stalled one cannot overwrite what its successor committed.
type Writer struct {
	Task    port.Task
	Step    uint64
	Attempt uint64
}

// Name names a blob that the writer's head will refer to.
func (w Writer) Name(kind string) string {
	return fmt.Sprintf("%s%d/%d-%x.%s", Owned(w.Task.Component), w.Task.Index, w.Step, w.Attempt, kind)
}

// Envelope names the blob of the writer's envelope number seq to a task. From
// outside, the writer has no component, and its step is the Unix time.
func (w Writer) Envelope(to port.Task, seq uint64) string {
	return fmt.Sprintf("%s%d/%s.%d.%d.%d-%x", Inbound(to.Component), to.Index, w.Task.Component, w.Task.Index, seq, w.Step, w.Attempt)
}

// ParseName reads a name made by Writer.Name.
func ParseName(name string) (w Writer, ok bool) {
	_, err := fmt.Sscanf(strings.ReplaceAll(name, "/", " "), "state %s %d %d-%x.", &w.Task.Component, &w.Task.Index, &w.Step, &w.Attempt)
	return w, err == nil
}

// ParseEnvelope reads a name made by Writer.Envelope.
func ParseEnvelope(name string) (w Writer, to port.Task, seq uint64, ok bool) {
	_, err := fmt.Sscanf(strings.NewReplacer("/", " @", ".", " ").Replace(name), "wire @%s @%d %s %d %d %d-%x",
		&to.Component, &to.Index, &w.Task.Component, &w.Task.Index, &seq, &w.Step, &w.Attempt)
	w.Task.Component = strings.TrimPrefix(w.Task.Component, "@")
	return w, to, seq, err == nil
}
