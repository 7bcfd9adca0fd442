// Serves VMware's own simulator, as a second judge of the vSphere client.
//
// It listens on a free loopback port, prints the same JSON line as `halosphere simulate`,
// and stops when standard input closes.
package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"
)

const user, password = "administrator@vsphere.local", "simulated-Passw0rd"

// The simulator's own certificate has a 1024-bit key, which the client refuses. vSphere's have 2048 or more.
func certificate() tls.Certificate {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		log.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		log.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func main() {
	standalone := flag.Bool("standalone", false, "be one ESXi host, with no vCenter")
	flag.Parse()

	model := simulator.VPX()
	if *standalone {
		model = simulator.ESX()
	}
	defer model.Remove()
	if err := model.Create(); err != nil {
		log.Fatal(err)
	}
	model.Service.TLS = &tls.Config{Certificates: []tls.Certificate{certificate()}}
	model.Service.RegisterEndpoints = true
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(user, password)}
	server := model.Service.NewServer()

	digest := sha256.Sum256(server.Certificate().Raw)
	err := json.NewEncoder(os.Stdout).Encode(map[string]string{
		"url":        "https://" + server.URL.Host + server.URL.Path,
		"user":       user,
		"password":   password,
		"thumbprint": strings.ReplaceAll(fmt.Sprintf("% X", digest), " ", ":"),
	})
	if err != nil {
		log.Fatal(err)
	}
	// The server is not closed first: that would wait for every client's long poll.
	io.Copy(io.Discard, os.Stdin)
}
