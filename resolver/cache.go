package resolver

import (
	"container/list"
	"strings"
	"sync"
	"time"
)

// A cache holds up to maxCachedNames results. It drops the least recently used,
// so a flood of new names does not push out the ones in daily use.
type cache struct {
	mu     sync.Mutex
	byHost map[string]*list.Element
	order  list.List // of *entry, most recently used first
}

type entry struct {
	host    string
	result  result
	expires time.Time
}

func newCache() *cache {
	return &cache{byHost: make(map[string]*list.Element)}
}

func (c *cache) get(host string, now time.Time) (result, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	el, ok := c.byHost[host]
	if !ok {
		return result{}, false
	}
	e := el.Value.(*entry)
	if !now.Before(e.expires) {
		c.remove(el)
		return result{}, false
	}
	c.order.MoveToFront(el)
	return e.result, true
}

func (c *cache) put(host string, res result, expires time.Time) {
	host = strings.Clone(host) // it may be a slice of a long request line
	c.mu.Lock()
	defer c.mu.Unlock()
	if el, ok := c.byHost[host]; ok {
		c.remove(el)
	}
	c.byHost[host] = c.order.PushFront(&entry{host, res, expires})
	if c.order.Len() > maxCachedNames {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(el *list.Element) {
	delete(c.byHost, c.order.Remove(el).(*entry).host)
}
