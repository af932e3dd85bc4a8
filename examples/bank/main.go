// Bank shows a spout of one's own. It emits 100 transfers, emits again each one
// that fails, and halts the topology when one has failed too often.
//
// The bank refuses every seventh transfer twice. BANK_FROZEN names a transfer
// that it always refuses.
package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/spout"
	"github.com/stormless/stormless/pkg/topology"
)

const (
	transfers   = 100
	maxAttempts = 5
)

type transfer struct {
	ID      int
	Cents   int64
	Attempt int
}

func main() { cli.Main(bank()) }

func bank() *topology.Topology {
	t := topology.New("bank")
	frozen := setting.Get(t, "BANK_FROZEN")

	teller := spout.New[transfer](t, "teller")
	orders := topology.Output[transfer](teller, "orders")
	issued := topology.TaskValue[int](teller, "issued")
	outcomes := topology.TaskMap[string, int](teller, "outcomes", topology.Result())

	teller.MaxPending(20)
	teller.OnNext(func(c *spout.Context[transfer]) (spout.Status, error) {
		id := issued.Get(c) + 1
		if id > transfers {
			return spout.Done, nil
		}
		issued.Set(c, id)
		order := transfer{ID: id, Cents: int64(id) * 100, Attempt: 1}
		c.Track(order)
		orders.Emit(c, order)
		return spout.More, nil
	})
	teller.OnAck(func(c *spout.Context[transfer], _ transfer) error {
		outcomes.Set(c, "acked", outcomes.Get(c, "acked")+1)
		return nil
	})
	teller.OnFail(func(c *spout.Context[transfer], order transfer, cause error) error {
		outcomes.Set(c, "failed", outcomes.Get(c, "failed")+1)
		if order.Attempt == maxAttempts {
			c.Halt(fmt.Errorf("transfer %d failed %d times: %w", order.ID, order.Attempt, cause))
			return nil
		}
		order.Attempt++
		c.Track(order)
		orders.Emit(c, order)
		return nil
	})

	vault := t.Bolt("vault", topology.Tasks(2))
	paid := topology.TaskValue[int64](vault, "paid")
	orders.Shuffle().To(vault, func(c *topology.Context, order transfer) error {
		paid.Set(c, paid.Get(c)+order.Cents)
		if order.ID%7 == 0 && order.Attempt <= 2 || strconv.Itoa(order.ID) == frozen {
			// Failing also takes back the payment above.
			return topology.Permanent(errors.New("the bank refused it"))
		}
		return nil
	})
	return t
}
