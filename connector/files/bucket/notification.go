package bucket

import (
	"encoding/json"
	"net/url"
	"strings"
)

// notification is a message that S3 sends, or the envelope that SNS puts it in.
type notification struct {
	// Type and Message are the envelope's.
	Type, Message string

	// Event and Bucket are those of the test that S3 sends to a new queue.
	Event, Bucket string

	Records []struct {
		EventName string
		S3        struct {
			Bucket struct{ Name string }
			Object struct{ Key string }
		}
	}
}

// createdKeys returns the keys of the objects that a message says were
// written, and whether the message is a notification of that bucket at all.
func createdKeys(body, bucketName string) (keys []string, ok bool) {
	var n notification
	if json.Unmarshal([]byte(body), &n) != nil {
		return nil, false
	}
	if n.Type == "Notification" && json.Unmarshal([]byte(n.Message), &n) != nil {
		return nil, false
	}
	if n.Event == "s3:TestEvent" {
		return nil, n.Bucket == bucketName
	}
	for _, record := range n.Records {
		key, err := url.QueryUnescape(record.S3.Object.Key)
		if err != nil || record.S3.Bucket.Name != bucketName {
			return nil, false
		}
		if strings.Contains(record.EventName, "ObjectCreated:") { // some servers put "s3:" in front
			keys = append(keys, key)
		}
	}
	return keys, len(n.Records) > 0
}
