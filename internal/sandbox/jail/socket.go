//go:build linux && (amd64 || arm64)

package jail

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// socket has the helper make a socket, which stays in the jail's network wherever it is used.
func (j *Jail) socket(family, kind int, path string) (*os.File, error) {
	if j.spec.Tier == Landlock {
		return nil, notLandlock("give a sandbox a network")
	}
	answer, err := j.call(j.work, &helper.Message{Op: helper.OpSocket, Family: family, Number: kind, Path: path})
	if err != nil {
		return nil, err
	}
	if len(answer.FDs) != 1 {
		return nil, unix.EMFILE
	}
	return os.NewFile(uintptr(answer.FDs[0]), "socket"), nil
}

// inet makes a socket for an address, and does something with the two.
func (j *Jail) inet(kind int, address string, do func(fd int, to unix.Sockaddr) error) (*os.File, error) {
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		address = "127.0.0.1:" + port
	} else if strings.HasPrefix(address, ":") {
		address = "0.0.0.0" + address
	}
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	ip, port := parsed.Addr().Unmap(), int(parsed.Port())
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	file, err := j.socket(family, kind, "")
	if err != nil {
		return nil, err
	}
	raw, _ := file.SyscallConn()
	_ = raw.Control(func(fd uintptr) { err = do(int(fd), to) })
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// adopt turns a socket into one of the net package's.
func adopt[T any](op, address string, file *os.File, err error, convert func(*os.File) (T, error)) (result T, _ error) {
	if err == nil {
		defer file.Close()
		result, err = convert(file)
	}
	if err != nil {
		return result, &os.PathError{Op: op, Path: address + " in the sandbox", Err: err}
	}
	return result, nil
}

// Listen listens inside, on TCP. Any IPv4 address can be used: all are local there.
func (j *Jail) Listen(address string) (net.Listener, error) {
	file, err := j.inet(unix.SOCK_STREAM, address, func(fd int, to unix.Sockaddr) error {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		if err := unix.Bind(fd, to); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	return adopt("listen on", address, file, err, net.FileListener)
}

// ListenPacket is Listen for UDP.
func (j *Jail) ListenPacket(address string) (net.PacketConn, error) {
	file, err := j.inet(unix.SOCK_DGRAM, address, unix.Bind)
	return adopt("listen on", address, file, err, net.FilePacketConn)
}

// Dial connects, from inside, to "tcp" or to a "unix" socket.
func (j *Jail) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var file *os.File
	err := ctx.Err()
	switch {
	case err != nil:
	case network == "unix" && address != "":
		file, err = j.socket(unix.AF_UNIX, unix.SOCK_STREAM, address)
	case strings.HasPrefix(network, "tcp"):
		file, err = j.inet(unix.SOCK_STREAM, address, func(fd int, to unix.Sockaddr) error {
			if err := unix.Connect(fd, to); !errors.Is(err, unix.EINPROGRESS) {
				return err
			}
			return nil
		})
	default:
		err = net.UnknownNetworkError(network)
	}
	return adopt("dial", address, file, err, func(file *os.File) (net.Conn, error) {
		if err := connected(ctx, file); err != nil {
			return nil, err
		}
		return net.FileConn(file)
	})
}

// connected waits for a socket's connection to be made.
func connected(ctx context.Context, file *os.File) error {
	defer context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Unix(1, 0)) })()
	raw, _ := file.SyscallConn()
	var errno int
	err := raw.Write(func(fd uintptr) bool {
		if errno, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			return true
		}
		_, err := unix.Getpeername(int(fd))
		return err == nil
	})
	switch {
	case errno != 0:
		return unix.Errno(errno)
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}
