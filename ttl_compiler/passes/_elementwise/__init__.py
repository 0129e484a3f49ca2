"""The steps of ttl-tile-elementwise: trace a function into a graph of TTL ops, then wrap it in threads."""
