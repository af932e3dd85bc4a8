package source_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

type Payment struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

// addUp runs a topology on some text, and prints the sum of its payments.
func addUp(t *topology.Topology, payments *topology.Stream[Payment], input string) {
	sum := t.Bolt("sum")
	cents := topology.TaskValue[int64](sum, "cents", topology.Result())
	payments.Global().To(sum, func(c *topology.Context, p Payment) error {
		cents.Set(c, cents.Get(c)+p.Cents)
		return nil
	})
	fmt.Println("exit status", cli.Run(context.Background(), t, []string{"run"}, strings.NewReader(input), os.Stdout, io.Discard))
}

func ExampleJSON() {
	t := topology.New("payments")
	payments := source.JSON[Payment](t, "payments",
		source.Inbox(),
		source.Bucket("shop-exports", "payments/"),
		source.Queue("arn:aws:sqs:${AWS::Region}:${AWS::AccountId}:payments"),
		source.Linger(5*time.Second),
		topology.Tasks(4))

	addUp(t, payments, `{"id":"a","cents":250}`+"\n"+`{"id":"b","cents":100}`)
	// Output:
	// cents	350
	// exit status 0
}

func ExampleParse() {
	t := topology.New("payments")
	payments := source.Parse(t, "payments", func(line string) (Payment, error) {
		id, amount, _ := strings.Cut(line, ",")
		cents, err := strconv.ParseInt(amount, 10, 64)
		return Payment{ID: id, Cents: cents}, err
	})

	// The second line is parked, and the rest runs.
	addUp(t, payments, "a,250\nb,lots\nc,100\n")
	// Output:
	// cents	350
	// exit status 1
}

func ExampleDedupe() {
	t := topology.New("payments")
	payments := source.JSON[Payment](t, "payments")
	unique := source.Dedupe(t, "unique", payments, func(p Payment) string { return p.ID }, 24*time.Hour)

	addUp(t, unique, `{"id":"a","cents":250}`+"\n"+`{"id":"a","cents":250}`)
	// Output:
	// cents	250
	// exit status 0
}
