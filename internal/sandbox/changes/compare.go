package changes

import (
	"cmp"
	"slices"

	"actionplane/internal/sandbox/changes/protect"
	"actionplane/internal/sandbox/changes/tree"
)

// compare lists the changes at and under a name, and reports whether anything of the host's must stay there.
func (p *planner) compare(f pair, name string, c *change, written, host tree.Info) (stays bool, err error) {
	if p.guard.Protects(protect.Change{Mount: c.Host, Path: c.host(), Before: host.Kind, After: written.Kind}) {
		c.withheld = whyProtected
	}
	if written.Kind == tree.Folder && host.Kind == tree.Folder {
		if mode := written.Mode & tree.Permissions; !c.before.Same(c.after) && mode != c.note.Mode&tree.Permissions {
			if c.note.Stale || c.note.Mode != host.Mode {
				c.withheld = cmp.Or(c.withheld, whyMode)
			}
			err = p.add(c)
		}
		if err != nil {
			return false, err
		}
		first := len(p.changes)
		if stays, err = p.descend(f, name, c, written, host); err == nil && len(p.changes) > first && unmakes(f, name) {
			c.withheld, c.whole, p.changes = whyRepository, true, p.changes[:first]
			return true, p.add(c)
		}
		return stays, err
	}
	if differs, err := p.read(f, name, c, written, host); err != nil || !differs {
		return false, err
	}
	first := len(p.changes)
	if err = p.add(c); err == nil && (written.Kind == tree.Folder || host.Kind == tree.Folder) {
		if stays, err = p.descend(f, name, c, written, host); err == nil {
			p.conclude(c, first, stays)
			if stays && unmakes(f, name) { // the half of it that could go would leave it broken
				c.withheld, c.whole, p.changes = whyRepository, true, p.changes[:first+1]
			}
		}
	}
	return host.Kind != tree.Absent && c.withheld != "", err
}

// read fills in a change's content and conflict, and reports whether it is a change at all.
func (p *planner) read(f pair, name string, c *change, written, host tree.Info) (differs bool, err error) {
	if written.Kind == tree.Absent && host.Kind == tree.Absent {
		return false, nil
	}
	wanted := c.chosen && c.withheld == ""
	if wanted || written.Kind == host.Kind {
		if c.before, err = f.host.Describe(p.ctx, name, host); err != nil {
			return false, err
		}
	}
	if wanted || written.Kind == host.Kind || c.note.Base != "" {
		content, err := f.upper.Describe(p.ctx, name, written)
		if c.after.Digest, c.after.Target = content.Digest, content.Target; err != nil {
			return false, err
		}
	}
	if name == "index" && p.isIndex(c.spot) {
		own := p.ownIndex(c.spot, f.upper, written)
		c.before.Essence, c.after.Essence = indexState(f.host, name, host.Size), essence(own)
		if own != nil && len(p.skipped[c.id()]) > 0 { // as it will be once the jail has gone
			data := own.Bytes()
			c.after.Digest, c.after.Size = tree.Digest(data), int64(len(data))
		}
	}
	// What the sandbox has only touched is no change, whatever the host has done since.
	if after := c.after.String(); after == c.before.String() || after == c.note.Base {
		return false, nil
	}
	if wanted {
		c.conflict = c.note.conflict(host, c.before.String())
	}
	return true, nil
}

func (p *planner) descend(f pair, name string, c *change, written, host tree.Info) (stays bool, err error) {
	inner := pair{spot: c.spot, nearest: f.nearest, repository: f.repository}
	if written.Kind == tree.Folder {
		if inner.upper, err = f.upper.Enter(name); err != nil {
			return false, err
		}
		defer inner.upper.Close()
	}
	if host.Kind == tree.Folder {
		if inner.host, err = f.host.Enter(name); err != nil {
			return false, err
		}
		defer inner.host.Close()
		inner.nearest = host
	}
	if f.covered != 0 || inner.upper == nil || inner.upper.Opaque() {
		inner.covered = cmp.Or(c.note.Covered, p.view.Mark, 1)
	}
	return p.folder(inner.placed())
}

// conclude decides on a folder that comes or goes, by the changes under it, which follow it in the list.
func (p *planner) conclude(c *change, at int, stays bool) {
	under := p.changes[at+1:]
	free := slices.ContainsFunc(under, func(c *change) bool { return c.withheld == "" })
	replaces := c.before.Kind != tree.Absent && c.after.Kind != tree.Absent
	switch {
	case stays:
		c.withheld = cmp.Or(c.withheld, whyHolds)
	case c.before.Kind == tree.Absent && len(under) == 0 && p.workspace.leadsToMount(c.spot):
		p.changes = p.changes[:at]
	case c.withheld != "" && free && !replaces:
		// Something in it is unprotected, and needs it.
		c.withheld = ""
	}
	if c.withheld == whyProtected && !free || c.withheld != "" && replaces {
		c.whole, p.changes = true, p.changes[:at+1]
	}
}
