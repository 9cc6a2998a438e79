//go:build linux && (amd64 || arm64)

package helper

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Hostname is that of every jail with namespaces.
const Hostname = "sandbox"

// ownAddress is the IPv4 dummy address (RFC 7600). Without one beside 127.0.0.1,
// getaddrinfo takes the machine to have no IPv4.
var ownAddress = [4]byte{192, 0, 0, 8}

// raiseNetwork brings up the loopback interface, the only one, and makes every IPv4
// address its own: the owner can listen on any, and the rest refuse at once.
func raiseNetwork() error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	const loopback = 1
	order := binary.NativeEndian
	words := func(bytes []byte, values ...uint32) []byte {
		for _, v := range values {
			bytes = order.AppendUint32(bytes, v)
		}
		return bytes
	}
	attribute := func(bytes []byte, kind uint16, value uint32) []byte {
		return words(order.AppendUint16(order.AppendUint16(bytes, 8), kind), value)
	}
	link := words(nil, 0, loopback, unix.IFF_UP, unix.IFF_UP)
	address := words([]byte{unix.AF_INET, 32, 0, unix.RT_SCOPE_UNIVERSE}, loopback)
	route := words([]byte{unix.AF_INET, 0, 0, 0, unix.RT_TABLE_LOCAL, unix.RTPROT_BOOT, unix.RT_SCOPE_HOST, unix.RTN_LOCAL}, 0)

	for _, request := range []struct {
		kind, flags uint16
		body        []byte
	}{
		{unix.RTM_NEWLINK, 0, link},
		{unix.RTM_NEWADDR, unix.NLM_F_CREATE, attribute(address, unix.IFA_LOCAL, order.Uint32(ownAddress[:]))},
		{unix.RTM_NEWROUTE, unix.NLM_F_CREATE, attribute(route, unix.RTA_OIF, loopback)},
	} {
		head := order.AppendUint16(words(nil, uint32(unix.SizeofNlMsghdr+len(request.body))), request.kind)
		head = words(order.AppendUint16(head, unix.NLM_F_REQUEST|unix.NLM_F_ACK|request.flags), 0, 0)
		if _, err := unix.Write(fd, append(head, request.body...)); err != nil {
			return err
		}
		var answer [256]byte
		if _, err := unix.Read(fd, answer[:]); err != nil {
			return err
		}
		if code := int32(order.Uint32(answer[unix.SizeofNlMsghdr:])); code != 0 {
			return unix.Errno(-code)
		}
	}
	return unix.Sethostname([]byte(Hostname))
}

// socket makes a socket in the jail's network. One with a path is connected here, so
// that no link can lead the owner to what a command could not reach.
func socket(request *Message) (int, error) {
	fd, err := unix.Socket(request.Family, request.Number|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err == nil && request.Path != "" {
		if err = unix.Connect(fd, &unix.SockaddrUnix{Name: request.Path}); err != nil {
			unix.Close(fd)
			return -1, failed("connect", err)
		}
	}
	return fd, failed("socket", err)
}
