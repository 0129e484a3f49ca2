"""Plans for a Tensix core: where values live, how precise they are, and which calls compute them."""
