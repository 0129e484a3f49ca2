"""AICore, through Ascend C."""
