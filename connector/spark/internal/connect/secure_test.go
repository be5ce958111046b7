package connect

import "testing"

func TestATokenLeavesTheMachineOverTLSOnly(t *testing.T) {
	const elsewhere = "" // any host but this one
	s := Server{token: "hush"}
	if err := s.secure(elsewhere, "", ""); err != nil || s.tls == nil {
		t.Errorf("by default TLS is %v, with the error %v", s.tls, err)
	}
	if s = (Server{token: "hush"}); s.secure(elsewhere, "false", "") == nil {
		t.Error("use_ssl=false is taken")
	}
	if s = (Server{token: "hush"}); s.secure("127.0.0.1", "", "") != nil || s.tls != nil {
		t.Error("loopback needs TLS")
	}
}
