package tuple

// A value is an encoded value taken apart, for work that has no Go type.
// Its zero is the zero of every type.
type value struct {
	leaf  []byte // the whole encoding, if the type has no parts
	head  int
	parts []value
}

// split takes apart b, a whole value whose type is not raw.
func split(n *node, b []byte) (value, error) {
	r := reader{rest: b, spare: len(b)}
	v := r.value(n)
	return v, r.finish()
}

func (r *reader) value(n *node) value {
	if n.leaf() {
		start := r.rest
		r.skipLeaf(n)
		return value{leaf: start[:len(start)-len(r.rest)]}
	}
	head, count := r.open(n)
	parts := make([]value, count)
	for i := 0; i < count && r.err == nil; i++ {
		parts[i] = r.value(n.part(i))
	}
	r.close(n)
	return value{head: head, parts: parts}
}

func (r *reader) skipLeaf(n *node) {
	switch n.kind {
	case kindBool:
		r.upTo(1)
	case kindInt:
		r.integer()
	case kindFloat:
		r.float()
	case kindString:
		r.string()
	case kindTime:
		r.time()
	default:
		r.blob(n)
	}
}

// part returns the zero value for a part that was left off the end.
func (v value) part(i int) value {
	if i < len(v.parts) {
		return v.parts[i]
	}
	return value{}
}

// open returns a reader at the start of a leaf.
func (v value) open() reader {
	if v.leaf == nil {
		return reader{rest: []byte{0}}
	}
	return reader{rest: v.leaf}
}

func (v value) append(dst []byte) []byte {
	if v.leaf != nil {
		return append(dst, v.leaf...)
	}
	dst = appendCount(dst, v.head)
	for _, part := range v.parts {
		dst = part.append(dst)
	}
	return dst
}
