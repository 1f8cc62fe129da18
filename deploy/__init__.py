"""Where tasks run: a local cluster, a running scheduler or a batch queue."""
