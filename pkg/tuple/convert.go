package tuple

import (
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
)

var conversions, _ = lru.New[[2]Schema, *union](cacheEntries) // fails only on a size below 1

// Convert appends to dst a value written under from, re-encoded by field name under to.
// Nothing is lost: to must have every field of from, as wide or wider, as their [Union] does.
func Convert(dst, value []byte, from, to Schema) ([]byte, error) {
	u, err := conversion(from, to)
	if err != nil {
		return dst, err
	}
	if u.code.raw() {
		return append(dst, value...), nil
	}
	v, err := split(u.code, value)
	if err != nil {
		return dst, err
	}
	return rearrange(u.root, v).append(dst), nil
}

func conversion(from, to Schema) (*union, error) {
	if u, ok := conversions.Get([2]Schema{from, to}); ok {
		return u, nil
	}
	source, err := parse(string(from), valuePrefix)
	if err != nil {
		return nil, err
	}
	u, err := unite(to, source)
	if err != nil {
		return nil, err
	}
	if u.grown || to == "" {
		return nil, fmt.Errorf("schema %q cannot hold every value of %q", to, from)
	}
	conversions.Add([2]Schema{from, to}, u)
	return u, nil
}

// rearrange moves the fields of v from their sources to their places in n.
func rearrange(n *node, v value) value {
	if n.kind != kindStruct || v.head == 0 {
		for i, part := range v.parts {
			v.parts[i] = rearrange(n.part(i), part)
		}
		return v
	}
	parts := make([]value, len(n.fields))
	for i, f := range n.fields {
		if f.source != absent {
			parts[i] = rearrange(f.node, v.part(f.source))
		}
	}
	return value{head: len(parts), parts: parts}
}
