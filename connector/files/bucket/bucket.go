// Package bucket gives a [files.Source] over a bucket of Amazon S3 or a server
// like it, of Google Cloud Storage, or of Azure Blob Storage. It stands apart
// from package files so that a host with local files links no cloud SDK.
//
// On S3, a dataset with a Queue learns of new files from SQS.
package bucket

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"iter"

	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/internal/bucket"
)

// Credentials give access to one bucket: AccessKeyID, SecretAccessKey and
// SessionToken for s3://, ServiceAccountKey for gs://, and AccountKey or
// SASToken for azblob://. With none set, the cloud's SDK looks in its usual places.
type Credentials = bucket.Credentials

// Source is the files below a prefix of a bucket.
type Source struct {
	*files.Source
	bucket *bucket.Bucket
}

// Open returns the source at a URL such as s3://name/prefix?region=eu-west-1,
// gs://name/prefix or azblob://container/prefix?storage_account=name. It sends
// no request to the bucket.
func Open(ctx context.Context, url string, credentials Credentials) (*Source, error) {
	b, err := bucket.Open(ctx, url, credentials)
	if err != nil {
		return nil, err
	}
	return &Source{Source: files.New(place{b}), bucket: b}, nil
}

// Close drops the source's connections.
func (s *Source) Close() error { return s.bucket.Close() }

// place is a bucket as a [files.Place] and a [files.Notifier].
type place struct{ bucket *bucket.Bucket }

func (p place) String() string { return p.bucket.String() }

// List enters every folder, since one flat listing takes the fewest requests.
func (p place) List(ctx context.Context, prefix string, _ func(folder string) bool) iter.Seq2[files.File, error] {
	return func(yield func(files.File, error) bool) {
		for object, err := range p.bucket.List(ctx, prefix) {
			if !yield(fileOf(object), err) {
				return
			}
		}
	}
}

func (p place) Stat(ctx context.Context, name string) (files.File, error) {
	object, err := p.bucket.Stat(ctx, name)
	return fileOf(object), err
}

func (p place) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	return p.bucket.Read(ctx, name, offset, length)
}

func fileOf(o bucket.Object) files.File {
	return files.File{
		Name:     o.Name,
		Size:     o.Size,
		Modified: o.Modified,
		Version:  o.Version,
		Checksum: cmp.Or(hex.EncodeToString(o.MD5), o.Version),
	}
}
