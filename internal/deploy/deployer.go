package deploy

import (
	"github.com/stormless/stormless/internal/files"
	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/manifest"
	"github.com/stormless/stormless/internal/plan"
)

// deployer may edit any task, also one of a component that this program no longer has.
func deployer() manifest.Function {
	f := manifest.Function{
		Name: plan.DeployerFunction, Trigger: manifest.Deploy, TimeoutSeconds: 15 * 60,
		// A rename holds a task's state up to three times over.
		MemoryMB: 3008,
		Items: []manifest.Grant{
			control(),
			{Prefix: head.LayoutKey().Partition, Get: true, Put: true},
			{Prefix: head.Heads(""), Get: true, Put: true},
		},
	}
	for _, prefix := range []string{head.Owned(""), files.Ledgers} {
		f.Blobs = append(f.Blobs, manifest.Grant{Prefix: prefix, Get: true, Put: true, List: true, Delete: true})
	}
	return f
}
