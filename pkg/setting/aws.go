package setting

import (
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stormless/stormless/internal/awsport"
	"github.com/stormless/stormless/internal/manifest"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/topology"
)

// AWS returns the configuration for AWS clients: the function's role when
// deployed, and otherwise the usual credential chain. It is loaded on first use
// and shared by the process. Call it in a [topology.Open] hook.
func AWS(ctx context.Context) (aws.Config, error) { return awsport.Config(ctx) }

var actionName = regexp.MustCompile(`^[a-z0-9-]+:[A-Za-z0-9*?]+$`)

// Allow lets the owner's function perform IAM actions, such as "s3:GetObject",
// on a resource that the stack does not own. The resource is an ARN, which may
// hold ${AWS::Partition}, ${AWS::Region} and ${AWS::AccountId}, or "*".
func Allow(owner topology.Component, resource string, actions ...string) {
	c := plan.Held(owner)
	if resource != "*" && (!strings.HasPrefix(resource, "arn:") || strings.Count(resource, ":") < 5) {
		c.Mistake("the resource %q is not an ARN", resource)
	}
	if len(actions) == 0 {
		c.Mistake("no action is named for %s", resource)
	}
	for _, action := range actions {
		if !actionName.MatchString(action) {
			c.Mistake("%q is not an IAM action, such as s3:GetObject", action)
		}
	}
	c.Needs.Outside = append(c.Needs.Outside, manifest.Permission{Actions: actions, Resources: []string{resource}})
}
