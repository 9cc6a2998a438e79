package tree

import (
	"context"
	"errors"
)

// Walk calls f for each entry under the folder, parents first, with its path from there.
// It passes over what vanishes meanwhile, and what lies deeper than a path can reach.
func (d *Dir) Walk(f func(parent *Dir, name, path string, info Info) error) error {
	var walk func(dir *Dir, folder string) error
	walk = func(dir *Dir, folder string) error {
		return dir.Each(func(name string, info Info) error {
			path := Join(folder, name)
			err := f(dir, name, path, info)
			if err == nil && info.Kind == Folder && len(path) < MaxPath {
				err = dir.With(name, func(child *Dir) error { return walk(child, path) })
			}
			return unlessChanged(err)
		})
	}
	return walk(d, "")
}

func unlessChanged(err error) error {
	if errors.Is(err, ErrChanged) {
		return nil
	}
	return err
}

// Clone copies an entry of a layer, with all that is under it, into another folder. A file
// for whose path, which starts with name, share is true is linked and not copied. Sockets
// and FIFOs are left out.
func (d *Dir) Clone(ctx context.Context, name string, to *Dir, share func(path string) bool) error {
	info, err := d.Stat(name)
	if err != nil {
		return err
	}
	return d.clone(ctx, name, name, info, to, share)
}

func (d *Dir) clone(ctx context.Context, name, path string, info Info, to *Dir, share func(string) bool) (err error) {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(path) > 2*MaxPath:
		return errors.New("folders are nested too deep to be copied")
	case info.Kind == Absent, info.Kind == Special:
		return nil
	case info.Kind == Whiteout:
		return to.Whiteout(name)
	case info.Kind == Link:
		var target string
		if target, err = d.Readlink(name); err == nil {
			err = to.Symlink(target, name)
		}
	case info.Kind == File && share(path):
		return d.HardLink(name, to)
	case info.Kind == File:
		err = d.cloneFile(ctx, name, info, to)
	default:
		err = d.With(name, func(from *Dir) error {
			if err := to.Mkdir(name); err != nil {
				return err
			}
			return to.With(name, func(to *Dir) error {
				return errors.Join(to.SetOpaque(from.Opaque()), from.Each(func(name string, info Info) error {
					return unlessChanged(from.clone(ctx, name, Join(path, name), info, to, share))
				}))
			})
		})
	}
	if err != nil {
		return err
	}
	return errors.Join(to.Resemble(name, info.Outline()), to.SetModified(name, info.Modified))
}

func (d *Dir) cloneFile(ctx context.Context, name string, info Info, to *Dir) error {
	source, err := d.Read(name)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := to.Create(name)
	if err != nil {
		return err
	}
	_, err = Copy(ctx, file, source, info.Size)
	return errors.Join(err, file.Close())
}
