package bucket

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

// Credentials give access to one bucket. With none set, the cloud's SDK looks
// in its usual places: the environment, its files, and the machine's own role.
type Credentials struct {
	// AccessKeyID and SecretAccessKey are for s3://. Temporary keys come with
	// a SessionToken.
	AccessKeyID     string `yaml:"access_key_id"`
	SecretAccessKey string `yaml:"secret_access_key"`
	SessionToken    string `yaml:"session_token"`

	// ServiceAccountKey is for gs://: the JSON text of a service account's key.
	ServiceAccountKey string `yaml:"service_account_key"`

	// AccountKey or SASToken is for azblob://.
	AccountKey string `yaml:"account_key"`
	SASToken   string `yaml:"sas_token"`
}

// check refuses credentials of another cloud, which would otherwise be passed
// over in favour of whoever the machine is.
func (c Credentials) check(scheme string) error {
	for _, field := range []struct{ scheme, key, value string }{
		{"s3", "access_key_id", c.AccessKeyID},
		{"s3", "secret_access_key", c.SecretAccessKey},
		{"s3", "session_token", c.SessionToken},
		{"gs", "service_account_key", c.ServiceAccountKey},
		{"azblob", "account_key", c.AccountKey},
		{"azblob", "sas_token", c.SASToken},
	} {
		if field.value != "" && field.scheme != scheme {
			return fmt.Errorf("%s is for %s:// URLs", field.key, field.scheme)
		}
	}
	return nil
}

// secrets lists what no error may show. A SAS token travels in the URL, which
// errors quote, so one from the environment counts too.
func (c Credentials) secrets() []string {
	secrets := []string{c.SecretAccessKey, c.SessionToken, c.ServiceAccountKey, c.AccountKey, c.SASToken}
	for _, token := range []string{c.SASToken, os.Getenv("AZURE_STORAGE_SAS_TOKEN"), os.Getenv("AZURE_STORAGE_CONNECTION_STRING")} {
		if _, signature, ok := strings.Cut(token, "sig="); ok {
			signature = signature[:strings.IndexAny(signature+"&", "&;")]
			plain, _ := url.QueryUnescape(signature) // empty if it cannot be, and then only sent as it is
			secrets = append(secrets, signature, plain)
		}
	}
	return secrets
}
