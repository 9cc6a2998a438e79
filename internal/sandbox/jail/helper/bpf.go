//go:build linux && (amd64 || arm64)

package helper

import "golang.org/x/sys/unix"

// program is a seccomp filter. Between its rules, the accumulator has the call's number.
type program []unix.SockFilter

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(comparison uint16, value uint32, yes, no int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: uint8(yes), Jf: uint8(no)}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func refusal(errno unix.Errno) unix.SockFilter {
	return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno))
}

// test looks at the lower half of an argument, which is all that the kernel reads of an int.
type test struct {
	offset, value uint32
	comparison    uint16
	negated       bool
}

func equals(argument, value uint32) test  { return test{16 + 8*argument, value, unix.BPF_JEQ, false} }
func differs(argument, value uint32) test { return test{16 + 8*argument, value, unix.BPF_JEQ, true} }
func has(argument, bits uint32) test      { return test{16 + 8*argument, bits, unix.BPF_JSET, false} }

func above(argument, value uint32) test { return test{16 + 8*argument, value, unix.BPF_JGT, false} }

// upper looks at the other half.
func (t test) upper() test {
	t.offset += 4
	return t
}

// refuseAll refuses calls whatever their arguments.
func (p *program) refuseAll(errno unix.Errno, calls []uint32) {
	for i, call := range calls {
		if after := len(calls) - 1 - i; after > 0 {
			*p = append(*p, jump(unix.BPF_JEQ, call, after, 0))
		} else {
			p.refuse(call, errno)
		}
	}
}

// refuse refuses a call if it passes all the tests.
func (p *program) refuse(call uint32, errno unix.Errno, tests ...test) {
	if len(tests) == 0 {
		*p = append(*p, jump(unix.BPF_JEQ, call, 0, 1), refusal(errno))
		return
	}
	*p = append(*p, jump(unix.BPF_JEQ, call, 0, 2*len(tests)+2))
	for i, t := range tests {
		yes, no := 0, 2*(len(tests)-i)-1
		if t.negated {
			yes, no = no, yes
		}
		*p = append(*p, load(t.offset), jump(t.comparison, t.value, yes, no))
	}
	*p = append(*p, refusal(errno), load(0))
}
