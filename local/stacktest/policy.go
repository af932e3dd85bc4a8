package stacktest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// access is one question to IAM. An empty resource is one that the harness
// cannot name, and then the action alone is checked.
type access struct {
	action, resource string
	// key and value are the one condition key that the request carries.
	key, value string
}

func (a access) String() string {
	text := a.action + " " + a.resource
	if a.key != "" {
		text += " with " + a.key + "=" + a.value
	}
	return text
}

type statement struct {
	Effect           string
	Action, Resource patterns
	Condition        map[string]map[string]patterns
}

// patterns is one string or a list, as a policy may give either.
type patterns []string

func (p *patterns) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]string)(p)) != nil {
		*p = patterns{strings.Trim(string(data), `"`)}
		_ = json.Unmarshal(data, &(*p)[0]) // A number or a boolean stays as it was written.
	}
	return nil
}

var wildcards = strings.NewReplacer(`\$\{\*\}`, `\*`, `\$\{\?\}`, `\?`, `\$\{\$\}`, `\$`, `\*`, `.*`, `\?`, `.`)

func (p patterns) match(text string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		return regexp.MustCompile(`(?s)^` + wildcards.Replace(regexp.QuoteMeta(pattern)) + `$`).MatchString(text)
	})
}

func allows(policy []statement, a access) bool {
	effect := func(effect string) bool {
		return slices.ContainsFunc(policy, func(s statement) bool { return s.Effect == effect && s.covers(a) })
	}
	return effect("Allow") && !effect("Deny")
}

// covers takes a condition that it cannot judge as unmet.
func (s statement) covers(a access) bool {
	for operator, keys := range s.Condition {
		for key, values := range keys {
			if strings.TrimPrefix(operator, "ForAllValues:") != "StringLike" || key != a.key || !values.match(a.value) {
				return false
			}
		}
	}
	return s.Action.match(a.action) && (a.resource == "" || s.Resource.match(a.resource))
}
