"""What the passes for Tensix share."""
