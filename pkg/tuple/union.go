package tuple

import (
	"fmt"
	"slices"
	"strconv"
)

// Union returns stored with the new fields of code appended and its numbers widened to hold
// both. Every value written under stored is valid under the result. An empty stored is no schema yet.
//
// Fields are matched by name, so they may be added, dropped and reordered. Union refuses, naming
// the field, a change of type that would misread, and a struct that loses one field and gains
// another of the same type, unless a tag says whether that is a rename.
func Union(stored, code Schema) (Schema, error) {
	root, err := parse(string(code), valuePrefix)
	if err != nil {
		return "", err
	}
	u, err := unite(stored, root)
	if err != nil {
		return "", err
	}
	return u.schema, nil
}

// A union is laid out as the stored schema is, and its fields point at their sources in the code's.
type union struct {
	schema  Schema
	root    *node
	code    *node
	unknown bool // stored has a field that code lacks
	grown   bool // code has a field or a range that stored lacks
	merged  map[[2]*node]*node
}

func unite(stored Schema, code *node) (u *union, err error) {
	u = &union{root: code, code: code, merged: map[[2]*node]*node{}}
	if stored != "" {
		old, err := parse(string(stored), valuePrefix)
		if err != nil {
			return nil, err
		}
		if u.root, err = u.merge(old, code, "value"); err != nil {
			return nil, err
		}
	}
	text, err := format(u.root)
	u.schema = Schema(text)
	return u, err
}

func (u *union) merge(stored, code *node, path string) (n *node, err error) {
	if n, ok := u.merged[[2]*node{stored, code}]; ok {
		return n, nil
	}
	if len(u.merged) > maxSchemaBytes || len(path) > maxSchemaBytes {
		return nil, errSchemaLimit
	}
	if n = covering(stored, code); n == nil {
		return nil, fmt.Errorf("%s is stored as %v and cannot be read as %v; keep the type, or add a field with another name", path, stored, code)
	}
	u.merged[[2]*node{stored, code}] = n
	u.grown = u.grown || n.name != stored.name
	switch n.kind {
	case kindStruct:
		err = u.mergeFields(n, code, path)
	case kindPointer:
		n.elem, err = u.merge(stored.elem, code.elem, path)
	case kindMap:
		if n.key, err = u.mergeKey(stored.key, code.key, path+"[key]"); err != nil {
			return nil, err
		}
		fallthrough
	case kindArray, kindSlice:
		n.elem, err = u.merge(stored.elem, code.elem, path+"[]")
	}
	if err == nil && code.typ != nil {
		n.bind(code.typ)
	}
	return n, err
}

// covering returns a fresh node that holds the values of both, their parts aside, or nil.
func covering(stored, code *node) *node {
	switch {
	case stored.kind != code.kind || stored.length != code.length:
		return nil
	case stored.name == code.name:
		return new(*stored)
	case stored.bits == 0 || code.bits == 0:
		return nil
	case stored.signed == code.signed && stored.bits > code.bits:
		return new(*stored)
	case stored.signed == code.signed:
		return leafNamed(code.name)
	case stored.signed:
		return leafNamed("int" + strconv.Itoa(max(stored.bits, 2*code.bits)))
	}
	return leafNamed("int" + strconv.Itoa(max(2*stored.bits, code.bits)))
}

// mergeKey refuses a map key that changes its fields: distinct keys could become one.
func (u *union) mergeKey(stored, code *node, path string) (*node, error) {
	n, err := u.merge(stored, code, path)
	if err == nil && !stored.leaf() && stored.String() != code.String() {
		err = fmt.Errorf("%s is stored as %v and cannot become %v: the fields of a map's key cannot change", path, stored, code)
	}
	return n, err
}

func (u *union) mergeFields(n, code *node, path string) error {
	stored := n.fields
	n.fields = slices.Clone(stored)
	for i := range n.fields {
		n.fields[i].source = absent
	}
	var gained []field
	for _, c := range code.fields {
		i := slices.IndexFunc(stored, c.sharesName)
		if i < 0 {
			gained = append(gained, c)
			continue
		}
		f, at := &n.fields[i], path+"."+c.name()
		if f.source != absent {
			return fmt.Errorf("%s and %s both name the stored field %s; a former name cannot be used again", at, code.fields[f.source].name(), f.name())
		}
		if slices.ContainsFunc(stored[i+1:], c.sharesName) {
			return fmt.Errorf("%s cannot take over from %s: both are already stored", at, c.names[len(c.names)-1])
		}
		merged, err := u.merge(f.node, c.node, at)
		if err != nil {
			return err
		}
		f.names, f.node, f.source, f.offset = mergeNames(f.names, c.names), merged, c.source, c.offset
	}
	for _, f := range n.fields {
		if f.source == absent {
			u.unknown = true
			if err := refuseRename(f, gained, path); err != nil {
				return err
			}
		}
	}
	for _, c := range gained {
		c.isNew = false // the declaration is spent: from here on the field is matched by name
		n.fields = append(n.fields, c)
		u.grown = true
	}
	return nil
}

// mergeNames puts names that were not stored before first, so older code never undoes a rename.
func mergeNames(stored, code []string) []string {
	fresh := slices.DeleteFunc(slices.Clone(code), func(name string) bool { return slices.Contains(stored, name) })
	if slices.Contains(stored, code[0]) {
		return slices.Concat(stored, fresh)
	}
	return slices.Concat(fresh, stored)
}

// refuseRename accepts a lost field that is declared new: that is older code meeting newer values.
func refuseRename(lost field, gained []field, path string) error {
	for _, f := range gained {
		numbers := f.node.bits > 0 && covering(lost.node, f.node) != nil
		if !f.isNew && !lost.isNew && (numbers || f.node.String() == lost.node.String()) {
			return fmt.Errorf("%s.%s looks like %s renamed, and its stored values would read as zero; tag it `tuple:\",was=%[3]s\"` if so, or `tuple:\",new\"` if it is a new field",
				path, f.name(), lost.name())
		}
	}
	return nil
}
