package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/deploy"
)

// describeCommand is how the CDK construct learns what to deploy.
func (p *program) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "describe",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := errors.Join(p.plan.Undeployable...); err != nil {
				return err
			}
			return json.NewEncoder(p.stdout).Encode(deploy.Describe(p.plan))
		},
	}
}
