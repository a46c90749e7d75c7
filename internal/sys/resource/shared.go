package resource

// Shared returns the one T that belongs to these limits, such as a pool of workers. The first call creates it.
func Shared[T any](l *Limits, create func() *T) *T {
	key := (*T)(nil)
	value, found := l.shared.Load(key)
	if !found {
		value, _ = l.shared.LoadOrStore(key, create())
	}
	shared, _ := value.(*T)
	return shared
}
