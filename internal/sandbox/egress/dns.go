package egress

import (
	"net"

	"golang.org/x/net/dns/dnsmessage"
)

const errUnlisted refusal = "the host is not under egress in this sandbox's contract"

// serveNames answers from the rules alone. No query is forwarded, so none carries anything out.
func (g *Gate) serveNames(conn net.PacketConn) {
	query := make([]byte, 1232)
	for {
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if answer := g.answer(query[:n]); answer != nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}

// answer returns nil for what is no query.
func (g *Gate) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	if question, err := parser.Question(); err != nil || header.OpCode != 0 {
		reply.RCode = dnsmessage.RCodeFormatError
	} else {
		reply.Questions = []dnsmessage.Question{question}
		name := canonical(question.Name.String())
		switch address, allowed := g.rules.inside(name); {
		case !allowed:
			// Programs look addresses up in reverse unasked, which is not worth telling.
			if reply.RCode = dnsmessage.RCodeNameError; question.Type != dnsmessage.TypePTR {
				g.refuse(target{protocol: "dns", host: name}, errUnlisted)
			}
		case question.Type == dnsmessage.TypeA:
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
				Body:   &dnsmessage.AResource{A: address.As4()},
			}}
		}
	}
	answer, _ := reply.Pack()
	return answer
}
