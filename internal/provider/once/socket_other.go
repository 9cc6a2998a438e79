//go:build !unix

package once

import "net"

// hungUp leaves it to net/http to notice that a server has closed an idle socket.
func hungUp(net.Conn) bool { return false }
