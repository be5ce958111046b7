package schema

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// EmbeddedEngine is the Engine of an object whose work stays in the loader's
// process, though its plan has a cluster.
const EmbeddedEngine = "embedded"

// Program is an MV's script in Python, Scala or R, which a cluster runs.
type Program struct {
	// File is the path of a .py, .R, .scala or .jar file. While neither its
	// content, a variable nor an input changes, the MV is up to date.
	File string `yaml:"file"`

	// Class has the main method of a Scala file or a jar. By default it is named
	// as the Scala file is, or by the jar's manifest.
	Class string `yaml:"class"`

	// Inputs names the objects that it reads, as schema.object or within the MV's schema.
	Inputs []string `yaml:"inputs"`

	// Executors is how many it starts with. With MaxExecutors their number follows
	// the work, from Executors up to that. Zero values here and below leave the
	// choice to the cluster.
	Executors    int `yaml:"executors"`
	MaxExecutors int `yaml:"max_executors"`

	// ExecutorCores and ExecutorMemory, such as 4g, are the size of each.
	ExecutorCores  int    `yaml:"executor_cores"`
	ExecutorMemory string `yaml:"executor_memory"`

	// Settings are the cluster's own.
	Settings map[string]string `yaml:"settings"`
}

var memorySize = regexp.MustCompile(`^(?i)(\d+[kmgt]b?)?$`)

func (p *Program) problems() []string {
	if p == nil {
		return nil
	}
	var f findings
	kind := filepath.Ext(p.File)
	f.when(!slices.Contains([]string{".py", ".R", ".r", ".scala", ".jar"}, kind), "program needs a file that ends in .py, .R, .scala or .jar")
	f.when(p.Class != "" && kind != ".scala" && kind != ".jar", "program: class is for a .scala or .jar file")
	f.when(min(p.Executors, p.MaxExecutors, p.ExecutorCores) < 0, "program: the numbers of executors and cores cannot be negative")
	f.when(p.MaxExecutors > 0 && p.MaxExecutors < p.Executors, "program: max_executors is less than executors")
	f.when(!memorySize.MatchString(strings.TrimSpace(p.ExecutorMemory)), "program: executor_memory is a size such as 512m or 4g")
	f.distinct("program: inputs", p.Inputs)
	return f
}
