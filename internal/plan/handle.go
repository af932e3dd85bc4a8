package plan

// Handle lets a public type embed a part of the plan without showing it. Users
// see no field or method; packages of this module reach it with Held and Fill.
type Handle[T any] struct{ part T }

func (h *Handle[T]) handle() *Handle[T] { return h }

// Holder is anything that embeds a Handle.
type Holder[T any] interface{ handle() *Handle[T] }

// Held returns the part behind a public value.
func Held[T any](h Holder[T]) T { return h.handle().part }

// Fill puts a part behind a public value.
func Fill[T any](h Holder[T], part T) { h.handle().part = part }
