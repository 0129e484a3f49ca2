"""Private. The passes for any target, a file each, and the pass manager."""
