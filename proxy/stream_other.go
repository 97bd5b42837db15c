//go:build !linux

package proxy

func (s *stream) copy() error { return s.copyPortably() }

func closeIdlePipes() {}
