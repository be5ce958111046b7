package schema

// APIOptions say how a dataset's endpoint is read.
type APIOptions struct{}

func (o APIOptions) incremental() bool { return false }

// problems lists what is wrong with the options, each naming its plan key.
func (o APIOptions) problems() []string { return nil }
