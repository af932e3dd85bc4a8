package deploy

import (
	"crypto/sha256"
	"fmt"

	"github.com/stormless/stormless/internal/plan"
)

// wiring is a digest of what all of a topology's functions must agree on.
func wiring(p *plan.Plan) string {
	sum := sha256.New()
	for _, c := range p.Components {
		fmt.Fprintln(sum, c.Name, c.Tasks, c.Retries, c.Hold, c.Finish != nil)
		for _, in := range c.Inputs {
			fmt.Fprintln(sum, in.Name, in.Grouping, in.Keys, in.Schema)
		}
		for _, t := range c.Tables {
			fmt.Fprintln(sum, t.Name, t.Scope, t.Schema)
		}
		for _, a := range c.Alarms {
			fmt.Fprintln(sum, a.Name)
		}
		for _, o := range c.Outlets {
			fmt.Fprintln(sum, o.Name)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}
