"""What the tests share: a builder of TTL programs, generators, and ways to run and compare."""
