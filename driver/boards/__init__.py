"""Back ends for real hardware. ``open_device`` finds them by entry point."""
