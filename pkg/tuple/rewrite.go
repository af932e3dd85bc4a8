package tuple

func rewrite(dst []byte, n *node, old, fresh []byte) ([]byte, error) {
	before, err := split(n, old)
	if err != nil {
		return dst, err
	}
	after, err := split(n, fresh)
	if err != nil {
		return dst, err
	}
	keepUnknown(n, before, after)
	return after.append(dst), nil
}

// keepUnknown copies into fresh the fields of old that the code does not know.
func keepUnknown(n *node, old, fresh value) {
	switch {
	case len(old.parts) == 0:
	case n.kind == kindMap:
		elements := map[string]value{}
		for i := 0; i < len(old.parts); i += 2 {
			elements[string(appendKnown(nil, n.key, old.parts[i]))] = old.parts[i+1]
		}
		for i := 0; i < len(fresh.parts); i += 2 {
			keepUnknown(n.elem, elements[string(appendKnown(nil, n.key, fresh.parts[i]))], fresh.parts[i+1])
		}
	case n.kind == kindSlice || n.kind == kindArray:
		if !n.elem.leaf() {
			keepInElements(n.elem, old.parts, fresh.parts)
		}
	default:
		for i, part := range fresh.parts {
			if n.kind == kindStruct && n.fields[i].source == absent {
				fresh.parts[i] = old.part(i)
			} else {
				keepUnknown(n.part(i), old.part(i), part)
			}
		}
	}
}

// keepInElements pairs elements that stayed put, then those that moved, then those changed in place.
func keepInElements(elem *node, old, fresh []value) {
	known := func(v value) string { return string(appendKnown(nil, elem, v)) }
	taken, paired := make([]bool, len(old)), make([]bool, len(fresh))
	pair := func(from, to int) {
		taken[from], paired[to] = true, true
		keepUnknown(elem, old[from], fresh[to])
	}
	moved := map[string][]int{}
	for i, v := range old {
		if k := known(v); i < len(fresh) && k == known(fresh[i]) {
			pair(i, i)
		} else {
			moved[k] = append(moved[k], i)
		}
	}
	for i, v := range fresh {
		if k := known(v); !paired[i] && len(moved[k]) > 0 {
			pair(moved[k][0], i)
			moved[k] = moved[k][1:]
		}
	}
	for i := range min(len(old), len(fresh)) {
		if !taken[i] && !paired[i] {
			pair(i, i)
		}
	}
}

// appendKnown appends bytes that are equal for values that the code cannot tell apart.
func appendKnown(dst []byte, n *node, v value) []byte {
	count := len(v.parts)
	switch {
	case n.leaf():
		return v.append(dst)
	case n.kind == kindStruct:
		count = len(n.fields)
	case n.kind == kindArray:
		count = n.length
	default:
		dst = appendCount(dst, v.head)
	}
	for i := range count {
		if n.kind != kindStruct || n.fields[i].source != absent {
			dst = appendKnown(dst, n.part(i), v.part(i))
		}
	}
	return dst
}
