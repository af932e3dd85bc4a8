package deploy

import (
	"net/http"
	"slices"
	"time"

	"github.com/stormless/stormless/internal/call"
	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/manifest"
	"github.com/stormless/stormless/internal/plan"
)

// GatewayTimeout is how long API Gateway waits for a response.
const GatewayTimeout = 29 * time.Second

// GatewayMemoryMB is the size of the gateway's function.
func GatewayMemoryMB(p *plan.Plan) int { return gateway(p).MemoryMB }

// gateway has only the routes that the plan can answer, and may have none.
func gateway(p *plan.Plan) manifest.Function {
	f := manifest.Function{
		Name: plan.GatewayFunction, Trigger: manifest.HTTP, MemoryMB: SmallMemoryMB,
		TimeoutSeconds: int(GatewayTimeout.Seconds()), Items: []manifest.Grant{control()},
	}
	feed := func(c *plan.Component) {
		f.Sends = include(f.Sends, c.Name)
		f.Blobs = include(f.Blobs, manifest.Grant{Prefix: head.Inbound(c.Name), Put: true})
	}
	route := func(method, path string) { f.Routes = include(f.Routes, manifest.Route{Method: method, Path: path}) }

	for _, function := range p.Functions {
		route(http.MethodPost, "/drpc/{name}")
		route(http.MethodGet, "/drpc/{name}")
		route(http.MethodGet, "/drpc/{name}/{argument+}")
		route(http.MethodGet, "/calls/{name}/{id}")
		feed(function.Entry.To)
		f.Items = include(f.Items, manifest.Grant{Prefix: call.Claims, Get: true, Put: true})
		f.Items = include(f.Items, manifest.Grant{Prefix: call.Replies(""), Get: true, Put: true})
		f.Blobs = include(f.Blobs, manifest.Grant{Prefix: call.Replies(""), Get: true, Delete: true})
	}
	for _, source := range p.Sources {
		if source.Post != nil {
			route(http.MethodPost, "/ingest/{name}")
			feed(source.Spout)
		}
	}
	for _, t := range p.Tables() {
		if t.Scope != plan.PerBatch {
			route(http.MethodGet, "/state/{name}/{key+}")
			f.Items = include(f.Items, manifest.Grant{Prefix: head.Heads(t.Owner.Name), Get: true})
			f.Blobs = include(f.Blobs, manifest.Grant{Prefix: head.Owned(t.Owner.Name), Get: true})
			// To read a key it loads the state of the key's task.
			f.MemoryMB = max(f.MemoryMB, t.Owner.MemoryMB())
		}
	}
	return f
}

func include[T comparable](all []T, v T) []T {
	if slices.Contains(all, v) {
		return all
	}
	return append(all, v)
}
