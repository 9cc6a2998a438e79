//go:build linux && (amd64 || arm64)

package jail

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// storage counts what a jail keeps on disk. To measure takes a walk, so it does that
// when the whole disk has grown by more than the jail has left, and seldom otherwise.
type storage struct {
	jail  *Jail
	limit int64

	mu sync.Mutex
	// used is the latest measure, and grown is how much the disk has grown since.
	used, grown int64
	// ceiling is the limit, or more for a jail that is already past that: one that does not
	// grow may go on, so that it can remove something.
	ceiling int64
	// disk is what the whole disk held at the latest look; stirred, that it has changed.
	disk    int64
	stirred bool
	// busy is how long the jail has run since the measure, up to looked. pause is how long
	// it runs before one that is only a precaution, so that those take little of its time.
	busy, pause time.Duration
	looked      time.Time
}

// block is the least that a file counts for, so that empty ones cannot use up the inodes.
const block = 4096

// pausePerHundred files is about a hundred times what it takes to measure them.
const pausePerHundred = 30 * time.Millisecond

// slack is what a jail that is past its limit may still grow by: to remove a file from an
// overlay makes a whiteout.
const slack = 1 << 20

func (s *storage) read(bool) (bool, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.looked.IsZero() {
		s.busy += time.Since(s.looked)
	}
	if s.looked = time.Now(); !s.jail.busy() {
		s.looked = time.Time{}
	}
	// What others delete hides the jail's growth, so it is also measured once it has had
	// the time to fill up.
	if s.update(0); s.busy > max(s.pause, timeToUse(s.ceiling-s.used, storageRate)) {
		s.measure()
	}
	return s.used > s.ceiling, timeToUse(s.ceiling-s.used-s.grown, storageRate)
}

// update measures, unless it is sure that so many more bytes would fit.
func (s *storage) update(more int64) {
	var fs unix.Statfs_t
	err := unix.Statfs(s.jail.spec.Dir, &fs)
	disk := int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*block
	s.grown, s.stirred, s.disk = s.grown+max(0, disk-s.disk), s.stirred || disk != s.disk, disk
	if err != nil || s.used+s.grown+more > min(s.ceiling, s.limit) && (s.stirred || more > 0) {
		s.measure()
	}
}

func (s *storage) measure() {
	bytes, files := size(s.jail.spec.Dir)
	s.used, s.grown, s.stirred = bytes+s.unlinked(), 0, false
	s.busy, s.pause = 0, time.Duration(files/100)*pausePerHundred
	if s.used <= s.limit {
		s.ceiling = s.limit
	} else if s.ceiling == 0 || s.used+slack < s.ceiling {
		s.ceiling = s.used + slack
	}
}

// settle takes what is there, now that nothing runs, as the most that there may be.
func (s *storage) settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ceiling = 0
	s.update(s.limit + 1)
}

// admit goes before each command, and says whether the jail is past its limit. Each one
// that is stopped for that may have added a little, so one far past it may run nothing.
func (s *storage) admit() (full bool, err error) {
	if s == nil {
		return false, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used > s.limit {
		s.update(1) // the owner may have made room
	}
	if s.used-s.limit > s.limit+1<<30 {
		return true, &QuotaError{"storage", s.limit}
	}
	if s.looked.IsZero() {
		s.looked = time.Now()
	}
	return s.used > s.limit, nil
}

// unlinked adds up the files that have been deleted but are still open.
func (s *storage) unlinked() (total int64) {
	if s.ceiling == 0 {
		return 0 // nothing runs
	}
	seen := map[[2]uint64]bool{}
	pids, _ := s.jail.processes(mostScanned)
	for _, pid := range pids {
		fds, _ := helper.Names(unix.AT_FDCWD, procPath(pid, "fd"))
		for _, fd := range fds {
			var (
				stat   unix.Stat_t
				buffer [16]byte
			)
			path := procPath(pid, "fd/"+fd)
			if unix.Stat(path, &stat) != nil || stat.Nlink > 0 || stat.Mode&unix.S_IFMT != unix.S_IFREG || seen[[2]uint64{stat.Dev, stat.Ino}] {
				continue
			}
			seen[[2]uint64{stat.Dev, stat.Ino}] = true
			n, _ := unix.Readlink(path, buffer[:])
			if name := string(buffer[:max(n, 0)]); !strings.HasPrefix(name, "/dev/shm/") && !strings.HasPrefix(name, "/memfd:") { // those are memory
				total += stat.Blocks * 512
			}
		}
	}
	return total
}

// Room fails with a *QuotaError unless so many more bytes can be stored.
func (j *Jail) Room(bytes int64) error {
	s := j.storage
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes = min(max(bytes, 1), s.limit+1)
	if s.update(bytes); s.used+s.grown+bytes > s.limit {
		return &QuotaError{"storage", s.limit}
	}
	// Until the disk shows it, what is about to be written must not be promised twice.
	s.grown += bytes
	return nil
}
