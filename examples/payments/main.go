// Payments charges each payment once, through an HTTP API that honours
// Idempotency-Key. Its input is JSON Lines, such as
//
//	{"id": "p1", "account": "ada", "cents": 1200}
//
// PAYMENTS_URL is the API's address. Its token is in PAYMENTS_TOKEN or,
// deployed, in the SSM parameter /payments/token.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func main() { cli.Main(payments()) }

type payment struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

func (p payment) id() string      { return p.ID }
func (p payment) account() string { return p.Account }

func payments() *topology.Topology {
	t := topology.New("payments")
	url := setting.Get(t, "PAYMENTS_URL")
	// A producer may send one payment twice, as two events.
	events := source.Dedupe(t, "dedupe", source.JSON[payment](t, "events"), payment.id, 30*24*time.Hour)

	// While the API is down, a payment waits, and so do the account's later ones.
	charge := t.Bolt("charge", topology.Tasks(8), topology.HoldOnFailure())
	token := setting.Secret{Variable: "PAYMENTS_TOKEN", Parameter: "/payments/token"}.For(charge)
	charged := topology.State[string, int64](charge, "charged")
	declined := topology.State[string, []string](charge, "declined")

	topology.Fields(events, payment.account).To(charge, func(c *topology.Keyed[string], p payment) error {
		secret, err := token(c.Context())
		if err != nil {
			return err
		}
		// The handler may run again after the API has answered. The key is then the same.
		switch err := post(c.Context(), url, secret, c.IdempotencyKey(), p); {
		case errors.Is(err, errDeclined):
			declined.Set(c, append(declined.Get(c), p.ID))
		case err != nil:
			return err
		default:
			charged.Set(c, charged.Get(c)+p.Cents)
		}
		return nil
	})
	return t
}

var errDeclined = errors.New("declined")

func post(ctx context.Context, url, token, key string, p payment) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return nil
	case http.StatusPaymentRequired:
		return errDeclined
	}
	return fmt.Errorf("the API answered %s", response.Status)
}
