package storage

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	rewrittenDir = "_rewritten"
	stateDir     = "_lakelift"
)

var objectName = regexp.MustCompile(`^([\pL][\pL\pN_$]*)\.([\pL][\pL\pN_$]*)$`)

// objectKey is how the catalog knows an object, whatever its letter case.
func objectKey(name string) string { return strings.ToLower(name) }

// tableRoot returns the folder of the object named schema.object.
func tableRoot(name string) (string, error) {
	m := objectName.FindStringSubmatch(name)
	if m == nil {
		return "", fmt.Errorf("%q is not an object's name; write it as schema.object", name)
	}
	return "source/" + m[1] + "/" + m[2], nil
}
