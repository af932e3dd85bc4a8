package tuple

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A Schema names the fields and types of encoded values, after the version of the format:
//
//	1:{Total<Sum:int64,+Tags:[]string,Next:*^2}
//
// Here Total was once called Sum, Tags is declared new, and ^2 is the type two levels out.
// A schema is at most 64 KiB long and 100 types deep.
type Schema string

const (
	valuePrefix    = "1:"
	keyPrefix      = "k1:"
	maxSchemaBytes = 64 << 10
	maxSchemaDepth = 100
	cacheEntries   = 1024
)

var errSchemaLimit = fmt.Errorf("schema exceeds the limit of %d KiB or %d nested types", maxSchemaBytes>>10, maxSchemaDepth)

func format(root *node) (string, error) {
	var p printer
	if root.canonical {
		p.WriteString(keyPrefix)
	} else {
		p.WriteString(valuePrefix)
	}
	p.print(root)
	if p.tooDeep || p.Len() > maxSchemaBytes {
		return "", errSchemaLimit
	}
	return p.String(), nil
}

func (n *node) String() string {
	var p printer
	p.print(n)
	return p.String()
}

type printer struct {
	strings.Builder
	outer   []*node
	tooDeep bool
}

func (p *printer) print(n *node) {
	if p.tooDeep = p.tooDeep || len(p.outer) > maxSchemaDepth; p.tooDeep || p.Len() > maxSchemaBytes {
		return
	}
	if i := slices.Index(p.outer, n); i >= 0 {
		p.WriteString("^" + strconv.Itoa(len(p.outer)-i))
		return
	}
	p.outer = append(p.outer, n)
	switch n.kind {
	case kindStruct:
		p.printFields(n.fields)
	case kindArray:
		p.WriteString("[" + strconv.Itoa(n.length) + "]")
	case kindSlice:
		p.WriteString("[]")
	case kindMap:
		p.WriteString("map[")
		p.print(n.key)
		p.WriteString("]")
	case kindPointer:
		p.WriteString("*")
	default:
		p.WriteString(n.name)
	}
	if n.elem != nil {
		p.print(n.elem)
	}
	p.outer = p.outer[:len(p.outer)-1]
}

func (p *printer) printFields(fields []field) {
	p.WriteString("{")
	for i, f := range fields {
		if i > 0 {
			p.WriteString(",")
		}
		if f.isNew {
			p.WriteString("+")
		}
		p.WriteString(strings.Join(f.names, "<") + ":")
		p.print(f.node)
	}
	p.WriteString("}")
}

var parsed, _ = lru.New[string, *node](cacheEntries) // fails only on a size below 1

func parse(text, prefix string) (*node, error) {
	if !strings.HasPrefix(text, prefix) {
		return nil, fmt.Errorf("schema %.40q is not in format %q, the one this release reads", text, prefix)
	}
	if n, ok := parsed.Get(text); ok {
		return n, nil
	}
	if len(text) > maxSchemaBytes {
		return nil, errSchemaLimit
	}
	text = strings.Clone(text) // the cache must not pin the buffer that text came in
	p := parser{rest: text[len(prefix):], key: prefix == keyPrefix}
	n := p.node()
	if p.failed || p.rest != "" {
		return nil, fmt.Errorf("schema %.80q is malformed at byte %d", text, len(text)-len(p.rest))
	}
	parsed.Add(text, n)
	return n, nil
}

// A parser consumes nothing once it has failed.
type parser struct {
	rest   string
	key    bool
	outer  []*node
	failed bool
}

func (p *parser) require(ok bool) { p.failed = p.failed || !ok }

func (p *parser) accept(token string) (ok bool) {
	if !p.failed {
		p.rest, ok = strings.CutPrefix(p.rest, token)
	}
	return ok
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
}

func (p *parser) word() string {
	end := strings.IndexFunc(p.rest, endsName)
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.require(word != "" && p.accept(word))
	return word
}

func (p *parser) number() int {
	n, err := strconv.ParseUint(p.word(), 10, 31)
	p.require(err == nil)
	return int(n)
}

func (p *parser) node() *node {
	p.require(len(p.outer) <= maxSchemaDepth)
	if p.accept("^") {
		return p.reference()
	}
	n := new(node)
	p.outer = append(p.outer, n)
	switch {
	case p.accept("{"):
		n.kind = kindStruct
		n.fields = p.fields()
	case p.accept("*"):
		n.kind = kindPointer
	case p.accept("[]"):
		n.kind = kindSlice
	case p.accept("map["):
		n.kind = kindMap
		n.key = p.node()
		p.require(p.accept("]"))
	case p.accept("["):
		n.kind, n.length = kindArray, p.number()
		p.require(p.accept("]"))
		if !strings.HasPrefix(p.rest, "bytes") && p.accept("byte") {
			n = fixedLeaf(n.length)
		}
	case p.accept("binary("):
		n = binaryLeaf(p.word())
		p.require(p.accept(")"))
	default:
		if leaf := leafNamed(p.word()); leaf != nil {
			n = leaf
		}
		p.require(n.name != "")
	}
	if n.kind > kindStruct {
		n.elem = p.node()
	}
	n.canonical = p.key
	p.require(!p.key || n.kind != kindPointer || n.elem.kind != kindPointer)
	p.outer = p.outer[:len(p.outer)-1]
	return n
}

// reference refuses a type that holds itself by value, as Go does.
func (p *parser) reference() *node {
	i := len(p.outer) - p.number()
	if p.require(i >= 0 && slices.ContainsFunc(p.outer[i:], (*node).indirect)); p.failed {
		return new(node)
	}
	return p.outer[i]
}

func (p *parser) fields() (fields []field) {
	for !p.failed && !p.accept("}") {
		p.require(len(fields) == 0 || p.accept(","))
		f := field{isNew: p.accept("+"), source: len(fields)}
		for more := true; more; more = p.accept("<") {
			f.names = append(f.names, p.word())
		}
		p.require(p.accept(":"))
		f.node = p.node()
		fields = append(fields, f)
	}
	_, repeated := repeatedName(fields)
	p.require(!repeated)
	return fields
}
