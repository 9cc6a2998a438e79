package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// bundlePath is where a sandbox has the certificates that it should trust.
const bundlePath = "/etc/ssl/certs/ca-certificates.crt"

// authority vouches for the gates of one environment. Its keys are never written anywhere.
type authority struct {
	certificate *x509.Certificate
	// Every leaf has leafKey, so that one pin covers them all.
	key, leafKey *ecdsa.PrivateKey
	pin          string
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, leafErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err, leafErr); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "actionplane sandbox"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	public, publicErr := x509.MarshalPKIXPublicKey(leafKey.Public())
	pin := sha256.Sum256(public)
	return &authority{certificate, key, leafKey, base64.StdEncoding.EncodeToString(pin[:])}, errors.Join(err, publicErr)
}

// issue costs less than the handshake that it is for, so nothing is kept.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"actionplane egress"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, err
}

// Trust gives the files and variables by which programs inside trust the plane's
// certificates. image is the sandbox's root on the host: "/" for the host's own.
func (r *Rules) Trust(image string) (files map[string][]byte, env []string) {
	if !r.speaksHTTP() {
		return nil, nil
	}
	a, _ := r.authority() // New has made it
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
	// Only under a TCP rule does a program meet a server's own certificate.
	if slices.ContainsFunc(r.rules, (*rule).raw) {
		bundle = append(bundle, systemBundle(image)...)
	}
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
		"npm_config_cafile", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
	} {
		env = append(env, name+"="+bundlePath)
	}
	return map[string][]byte{bundlePath: bundle}, env
}

// systemBundle returns the authorities that an image trusts, if they are where Debian,
// Alpine, Fedora, SUSE or Arch keeps them. No link in the image leads out of it.
func systemBundle(image string) []byte {
	for _, name := range []string{
		bundlePath[1:], "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "var/lib/ca-certificates/ca-bundle.pem",
	} {
		if file, err := os.OpenInRoot(image, name); err == nil {
			text, _ := io.ReadAll(io.LimitReader(file, 2<<20))
			_ = file.Close()
			return text
		}
	}
	return nil
}

// Pins are the base64 SHA-256 digests of the public keys that the plane serves, for Chromium.
func (r *Rules) Pins() []string {
	if !r.speaksHTTP() {
		return nil
	}
	a, _ := r.authority()
	return []string{a.pin}
}
