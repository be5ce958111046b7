package schema

// FileOptions say how a dataset's files are chosen and read.
type FileOptions struct {
	// UpdateFiles takes the place of Files in an incremental load.
	UpdateFiles string `yaml:"update_files"`
}

func (o FileOptions) incremental() bool { return o.UpdateFiles != "" }

// problems lists what is wrong with the options, each naming its plan key.
func (o FileOptions) problems() []string { return nil }
