package spark

import (
	"cmp"
	"context"
	"maps"

	"github.com/lakelift/lakelift/connector/spark/internal/connect"
)

// Config says which cluster an [Engine] uses, and how.
type Config struct {
	// URL is that of a Spark Connect server: sc://host:port/;name=value;name=value.
	// Its parameters are token, use_ssl, ca_file and user_id, and any other is
	// sent as a header. A token that leaves the machine turns TLS on.
	URL string `yaml:"-"`

	// Settings are Spark's own, such as spark.sql.shuffle.partitions.
	Settings map[string]string `yaml:"settings"`

	// Submit is the command that starts programs. Empty means the spark-submit on the PATH.
	Submit string `yaml:"submit"`

	// SubmitSettings are for programs alone, such as spark.master. They go on top
	// of Settings and of that Spark's defaults.
	SubmitSettings map[string]string `yaml:"submit_settings"`
}

// Engine runs work on a Spark cluster.
type Engine struct {
	server   *connect.Server
	settings map[string]string

	submit         string
	submitSettings map[string]string
}

// New returns an engine. It does not connect yet.
func New(config Config) (*Engine, error) {
	server, err := connect.Parse(config.URL)
	if err != nil {
		return nil, err
	}
	settings, err := sessionSettings(config.Settings)
	if err != nil {
		return nil, err
	}
	return &Engine{server: server, settings: settings, submit: cmp.Or(config.Submit, "spark-submit"), submitSettings: maps.Clone(config.SubmitSettings)}, nil
}

// open starts a session with the engine's settings, and more on top of them.
func (e *Engine) open(ctx context.Context, more map[string]string) (*connect.Session, error) {
	settings := maps.Clone(e.settings)
	maps.Copy(settings, more)
	return e.server.Open(ctx, settings)
}
