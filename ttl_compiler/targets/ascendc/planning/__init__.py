"""Plans for an AICore: where buffers and values live in UB, and which vector calls compute them."""
