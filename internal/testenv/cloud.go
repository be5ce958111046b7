package testenv

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The account on the servers of [S3] and [AWS].
const (
	S3AccessKey = "dummy"
	S3SecretKey = "dummysecret"
	Region      = "us-east-1"
)

// S3 returns the URL of an empty bucket, which is deleted when the test ends:
// s3://name?endpoint=http://127.0.0.1:…&region=…&use_path_style=true.
func S3(t testing.TB) string {
	t.Helper()
	endpoint, name := variable(t, "LAKELIFT_TEST_S3"), freshName()
	bucketRequest(t, http.MethodPut, endpoint+"/"+name)
	t.Cleanup(func() { bucketRequest(t, http.MethodDelete, endpoint+"/"+name) })
	return "s3://" + name + "?endpoint=" + endpoint + "&region=" + Region + "&use_path_style=true"
}

// AWS returns the endpoint of a server that plays SQS and SNS.
func AWS(t testing.TB) string {
	t.Helper()
	return variable(t, "LAKELIFT_TEST_AWS")
}

// AWSEnviron returns the variables, as KEY=value, that give a process the test
// account and keep it from looking for another.
func AWSEnviron() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + S3AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + S3SecretKey,
		"AWS_SESSION_TOKEN=",
		"AWS_REGION=" + Region,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

func bucketRequest(t testing.TB, method, url string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	check(t, err)
	emptySum := sha256.Sum256(nil)
	payload := hex.EncodeToString(emptySum[:])
	req.Header.Set("X-Amz-Content-Sha256", payload)
	account := aws.Credentials{AccessKeyID: S3AccessKey, SecretAccessKey: S3SecretKey}
	check(t, signer.NewSigner().SignHTTP(ctx, account, req, payload, "s3", Region, time.Now()))

	// An idle connection would look like a leak to the test.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(resp.Body)
		t.Fatalf("%s %s: %s: %s", method, url, resp.Status, body)
	}
}
