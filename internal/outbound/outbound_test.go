package outbound

import "testing"

// The rule is asked directly: no connection is made.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]bool{
		"127.0.0.1:80": true, "[::1]:443": true, "192.0.2.1:80": true,
		"169.254.0.7:80": false, "[::ffff:169.254.0.7]:80": false, "[fe80::1%eth0]:80": false, "[ff02::1]:80": false,
	} {
		if err := allow(address); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestRedacted(t *testing.T) {
	t.Parallel()
	if got := Redacted("https://erp:secret@erp.example/hook?token=secret#secret"); got != "https://erp.example/hook" {
		t.Error(got)
	}
}
