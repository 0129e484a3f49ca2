"""The rewrites behind `ttl-fit-rings`."""
