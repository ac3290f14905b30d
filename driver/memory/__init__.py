"""Device memory as the host sees it: blocks, their cached copies, and sets of addresses."""
