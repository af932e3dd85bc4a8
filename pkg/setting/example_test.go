package setting_test

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func Example() {
	t := topology.New("shop")
	charge := t.Bolt("charge")

	currency := setting.Get(t, "SHOP_CURRENCY")
	apiKey := setting.Secret{Variable: "SHOP_API_KEY", SecretsManager: "shop/api-key"}.For(charge)

	setting.Allow(charge, "arn:aws:s3:::shop-receipts/*", "s3:PutObject")
	receipts := topology.Open(charge, func(ctx context.Context) (*s3.Client, error) {
		cfg, err := setting.AWS(ctx)
		return s3.NewFromConfig(cfg), err
	})

	source.Lines(t, "orders").Shuffle().To(charge, func(c *topology.Context, order string) error {
		key, err := apiKey(c.Context())
		if err != nil {
			return err
		}
		return pay(c.Context(), key, c.IdempotencyKey(), currency, order, receipts.Get(c))
	})

	fmt.Println(t.Check())
	// Output: <nil>
}

// pay stands for a payment service's client.
func pay(context.Context, string, string, string, string, *s3.Client) error { return nil }
