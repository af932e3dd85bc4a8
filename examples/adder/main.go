// Adder answers the DRPC function add with the sum of whole numbers, such as
// 1+1+5+10.
package main

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/drpc"
	"github.com/stormless/stormless/pkg/topology"
)

// maxDigits bounds the work that one caller can ask for.
const maxDigits = 1000

func main() { cli.Main(adder()) }

func adder() *topology.Topology {
	t := topology.New("adder")
	add := drpc.New[string, string](t, "add")
	add.Handle(t.Bolt("add", topology.Tasks(2)), func(_ *topology.Context, terms string) (string, error) {
		return sum(terms)
	})
	return t
}

func sum(terms string) (string, error) {
	var total, n big.Int
	for term := range strings.SplitSeq(terms, "+") {
		if term = strings.TrimSpace(term); len(term) > maxDigits {
			return "", fmt.Errorf("a number has at most %d digits", maxDigits)
		}
		if _, ok := n.SetString(term, 10); !ok {
			return "", fmt.Errorf("%q is not a whole number", term)
		}
		total.Add(&total, &n)
	}
	return total.String(), nil
}
